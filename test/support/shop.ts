// A dozen related tables, and a writer that changes them at random, for Postgres and SQL Server alike.
// They have two cycles, three self-references, a composite key and a table without a key.

/** A column is its type, then `?` if it may be NULL. A link is its columns, and the parent whose key they refer to. */
export const SHOP = {
  address: { columns: { id: "int", customer_id: "int", city: "varchar(30)?" }, links: { customer_id: "customer" } },
  category: { columns: { id: "int", parent_id: "int?", name: "varchar(30)" }, links: { parent_id: "category" } },
  country: {
    columns: { code: "varchar(12)", region_id: "int", name: "varchar(30)" },
    key: ["code"],
    links: { region_id: "region" },
  },
  customer: {
    columns: { id: "int", email: "varchar(40)", country_code: "varchar(12)", referred_by: "int?", address_id: "int?" },
    unique: "email",
    links: { country_code: "country", referred_by: "customer", address_id: "address" },
  },
  employee: {
    columns: { id: "int", badge: "int", store_id: "int", boss_id: "int?" },
    unique: "badge",
    links: { store_id: "store", boss_id: "employee" },
  },
  product: {
    columns: { id: "int", sku: "varchar(20)", category_id: "int", price: "decimal(10,2)" },
    unique: "sku",
    check: "price >= 0",
    links: { category_id: "category" },
  },
  purchase: {
    columns: { id: "int", customer_id: "int", employee_id: "int?", note: "varchar(30)?" },
    index: "customer_id",
    links: { customer_id: "customer", employee_id: "employee" },
  },
  purchase_line: {
    columns: { purchase_id: "int", line: "int", product_id: "int", quantity: "int" },
    key: ["purchase_id", "line"],
    check: "quantity > 0",
    links: { purchase_id: "purchase", product_id: "product" },
  },
  refund: {
    columns: { id: "int", purchase_id: "int", line: "int", amount: "decimal(10,2)" },
    links: { "purchase_id, line": "purchase_line" },
  },
  region: { columns: { id: "int", name: "varchar(30)" }, unique: "name" },
  store: { columns: { id: "int", name: "varchar(30)", manager_id: "int?" }, links: { manager_id: "employee" } },
  visit: { columns: { customer_id: "int?", page: "varchar(30)?" }, key: [], links: { customer_id: "customer" } },
};

const TABLES = Object.keys(SHOP);
export const keyOfShop = (table) => SHOP[table].key ?? ["id"];
const isOptional = (table, column) => SHOP[table].columns[column].endsWith("?");
const LINKS = TABLES.flatMap((child) =>
  Object.entries(SHOP[child].links ?? {}).map(([list, parent]) => {
    const columns = list.split(", ");
    return { child, parent, columns, optional: isOptional(child, columns[0]) };
  }),
);

/** The statements that create the empty tables in the default schema. `action` ends each required link, as ON DELETE CASCADE. */
export function shopSchema(action = "") {
  const tables = TABLES.flatMap((table) => {
    const { columns, unique, check, index } = SHOP[table];
    const parts = [
      ...Object.entries(columns).map(
        ([name, type]) => `${name} ${type.replace("?", " NULL").replace(/(?<! NULL)$/, " NOT NULL")}`,
      ),
      keyOfShop(table).length > 0 && `PRIMARY KEY (${keyOfShop(table)})`,
      unique && `CONSTRAINT ${table}_${unique} UNIQUE (${unique})`,
      check && `CONSTRAINT ${table}_check CHECK (${check})`,
    ];
    const create = `CREATE TABLE ${table} (${parts.filter(Boolean).join(", ")})`;
    return index ? [create, `CREATE INDEX ${table}_${index} ON ${table} (${index})`] : [create];
  });
  const links = LINKS.map(
    ({ child, parent, columns, optional }) =>
      `ALTER TABLE ${child} ADD CONSTRAINT ${child}_${columns[0]}_link FOREIGN KEY (${columns}) REFERENCES ${parent} (${keyOfShop(parent)}) ${optional ? "" : action}`,
  );
  return [...tables, ...links].join(";\n");
}

/** Every table's rows as sorted lines, to compare two databases of either kind. `run` gives a statement's rows as arrays. */
export async function dumpShop(run, schema = "") {
  const dump = {};
  for (const table of TABLES) {
    const cells = Object.keys(SHOP[table].columns).map((name) => `CAST(${name} AS varchar(50))`);
    const rows = await run(`SELECT ${cells.join(", ")} FROM ${schema && `${schema}.`}${table}`);
    dump[table] = rows.map((row) => JSON.stringify(row)).sort();
  }
  return dump;
}

/**
 * The only writer of a shop that starts empty. `run` sends one batch of SQL. `change(n)` commits n random changes in
 * one transaction: inserts, edits, new parents, deletes, swapped unique values, and rows replaced under the same one.
 */
export function shopWriter(run, seed = 1) {
  const rows = Object.fromEntries(TABLES.map((table) => [table, []]));
  let [state, counter, statements] = [seed, 0, []];
  function random(below) {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return Math.floor((state / 2 ** 32) * below);
  }
  const oneOf = (list) => list[random(list.length)];
  const literal = (value) => (value === null ? "NULL" : typeof value === "string" ? `'${value}'` : value);
  const keyOf = (table, row) => keyOfShop(table).map((name) => row[name]);
  const referenceTo = ({ parent, columns }, row) =>
    Object.fromEntries(columns.map((name, at) => [name, row ? keyOf(parent, row)[at] : null]));
  const childrenOf = (link, row) =>
    rows[link.child].filter((child) => link.columns.every((name) => child[name] === referenceTo(link, row)[name]));
  const isMovable = ({ child, columns }) => !columns.some((name) => keyOfShop(child).includes(name));

  function fresh(table, column) {
    const type = SHOP[table].columns[column];
    if (keyOfShop(table).length === 0) return oneOf(["home", "Home", null]);
    if (type.endsWith("?") && random(4) === 0) return null;
    return type.startsWith("varchar") ? `${column[0]}${++counter}` : ++counter;
  }

  /** Without a key, that is all the equal rows. */
  function find(table, row) {
    const names = keyOfShop(table).length > 0 ? keyOfShop(table) : Object.keys(row);
    // The same on a server that ignores case.
    const test = (name) =>
      name === "page" && row.page ? `ASCII(page) = ${row.page.charCodeAt(0)}` : `${name} = ${literal(row[name])}`;
    const where = names.map((name) => (row[name] === null ? `${name} IS NULL` : test(name))).join(" AND ");
    return { where, found: rows[table].filter((other) => names.every((name) => other[name] === row[name])) };
  }

  function update(table, row, values) {
    const { where, found } = find(table, row);
    const assignments = Object.entries(values).map(([name, value]) => `${name} = ${literal(value)}`);
    statements.push(`UPDATE ${table} SET ${assignments.join(", ")} WHERE ${where}`);
    for (const each of found) Object.assign(each, values);
  }

  function insert(table, given = {}) {
    const row = Object.fromEntries(Object.keys(SHOP[table].columns).map((name) => [name, fresh(table, name)]));
    for (const link of LINKS.filter(({ child }) => child === table)) {
      const known = random(4) === 0 ? undefined : oneOf(rows[link.parent]);
      Object.assign(row, referenceTo(link, known ?? (link.optional ? undefined : insert(link.parent))));
    }
    Object.assign(row, given);
    statements.push(`INSERT INTO ${table} (${Object.keys(row)}) VALUES (${Object.values(row).map(literal)})`);
    rows[table].push(row);
    return row;
  }

  /** Its children go to the heir if there is one. Otherwise they lose their parent, or go with it. */
  function remove(table, row, heir) {
    for (const link of LINKS.filter(({ parent }) => parent === table)) {
      for (const child of childrenOf(link, row)) {
        if ((heir && isMovable(link)) || link.optional) update(link.child, child, referenceTo(link, heir));
        else remove(link.child, child);
      }
    }
    const { where, found } = find(table, row);
    statements.push(`DELETE FROM ${table} WHERE ${where}`);
    rows[table] = rows[table].filter((other) => !found.includes(other));
    // Only some of the equal rows go.
    for (const again of found.slice(1 + random(found.length))) insert(table, again);
  }

  function takeUnique(table, row) {
    const { unique } = SHOP[table];
    if (!unique) return {};
    const taken = { [unique]: row[unique] };
    update(table, row, { [unique]: fresh(table, unique) });
    return taken;
  }

  const CHANGES = [
    (table) => insert(table),
    (table) => insert(table),
    (table, row) => insert(table, keyOfShop(table).length === 0 ? row : {}),
    function edit(table, row) {
      const fixed = [...keyOfShop(table), ...LINKS.flatMap(({ child, columns }) => (child === table ? columns : []))];
      const column = oneOf(Object.keys(row).filter((name) => !fixed.includes(name)));
      update(table, row, { [column]: fresh(table, column) });
    },
    function move(table, row) {
      const link = oneOf(LINKS.filter((each) => each.child === table && isMovable(each)));
      if (link)
        update(table, row, referenceTo(link, (random(2) === 0 && oneOf(rows[link.parent])) || insert(link.parent)));
    },
    (table, row) => remove(table, row),
    (table, row) => remove(table, row, insert(table, takeUnique(table, row))),
    function swap(table, row) {
      const other = oneOf(rows[table]);
      if (!SHOP[table].unique || other === row) return;
      const first = takeUnique(table, row);
      update(table, row, takeUnique(table, other));
      update(table, other, first);
    },
  ];

  async function commit(work) {
    statements = [];
    work();
    await run(["BEGIN TRANSACTION", ...statements, "COMMIT"].join(";\n"));
  }

  const change = (count = 1) =>
    commit(() => {
      for (let done = 0; done < count; done++) {
        const table = oneOf(TABLES);
        const row = oneOf(rows[table]);
        (row ? oneOf(CHANGES) : CHANGES[0])(table, row);
      }
    });

  return {
    change,
    /** Gives every table at least this many rows. */
    fill: (count = 3) =>
      commit(() => {
        for (const table of TABLES) while (rows[table].length < count) insert(table);
      }),
    /** Commits a few changes every so often, until the result is called and awaited. */
    keepChanging(everyMs = 10) {
      let stopped = false;
      const running = (async () => {
        while (!stopped) await change(3).then(() => new Promise((resolve) => setTimeout(resolve, everyMs)));
      })();
      running.catch(() => {});
      return () => {
        stopped = true;
        return running;
      };
    },
  };
}
