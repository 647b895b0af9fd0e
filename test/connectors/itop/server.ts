// As much of iTop's REST service as the tests need, with its habits: text for numbers, "" for none, 0 for no object,
// errors under status 200, and any text in an external key run as a query.

import { once } from "node:events";
import { createServer } from "node:http";

export const LOGIN = { username: "admin", password: "a p&ss=word" };

const CLASSES = {
  Organization: { name: { needed: true }, code: {}, status: { initial: "active" }, parent_id: { to: "Organization" } },
  Team: { name: { needed: true }, org_id: { to: "Organization", needed: true } },
  Server: {
    name: { needed: true },
    org_id: { to: "Organization", needed: true },
    nb_u: {},
    purchase_date: {},
    description: {},
    status: { initial: "production" },
  },
  lnkContactToFunctionalCI: {
    contact_id: { to: "Team", follows: true },
    functionalci_id: { to: "Server", follows: true },
  },
};
/** Read-only attributes, each the name of what an external key points to. */
const NAMES = { parent_name: "parent_id", organization_name: "org_id" };
const LITERAL = /'((?:[^'\\]|\\['\\])*)'|(\d+)/g;

export async function startItop() {
  const objects = [];
  let lastId = 0;

  function select(type, key) {
    if (/^\d+$/.test(key)) return objects.filter((each) => each.class === type && each.id === String(key));
    const [, from, field, operator, operand] = /^SELECT (\w+)(?: WHERE (\w+) (=|LIKE|IN) (.*))?$/s.exec(key) ?? [];
    if (!CLASSES[from] || /[^(),\s]/.test(operand?.replace(LITERAL, "") ?? ""))
      throw new Error(`Query failed to execute: query = ${key}`);
    const values = [...(operand ?? "").matchAll(LITERAL)].map(([, text, number]) =>
      (number ?? text.replace(/\\(.)/g, "$1")).toLowerCase(),
    );
    const matches = (value) =>
      operator === "LIKE" && values[0].endsWith("%")
        ? value.startsWith(values[0].slice(0, -1))
        : values.includes(value);
    return objects.filter((each) => each.class === from && (!field || matches(each[field].toLowerCase())));
  }

  function changed(object, fields) {
    const next = { ...object };
    for (const [name, value] of Object.entries(fields)) {
      const attribute = CLASSES[object.class][name];
      if (!attribute)
        throw new Error(
          `${name}: ${NAMES[name] ? "Attempting to set the value on the read-only attribute" : "Unknown attribute"}`,
        );
      const found = attribute.to && String(value) !== "0" ? select(attribute.to, value) : undefined;
      if (found && found.length !== 1)
        throw new Error(`${name}: ${found.length ? "Several items" : "No item"} found for query: ${value}`);
      next[name] = found?.[0].id ?? String(value ?? "");
    }
    for (const [name, { needed }] of Object.entries(CLASSES[object.class])) {
      if (needed && ["", "0"].includes(next[name]))
        throw new Error(`Unexpected value for attribute (${name}) : Null not allowed`);
    }
    return next;
  }

  function shown(list, wanted = "id", codeOf = (_object) => 0) {
    const nameAt = (id) => objects.find((each) => each.id === id)?.name ?? "";
    const entries = list.map((each) => {
      const fields = Object.fromEntries(
        (wanted === "*" ? Object.keys(CLASSES[each.class]) : wanted.split(",")).map((name) => [
          name,
          each[name] ?? nameAt(each[NAMES[name]]),
        ]),
      );
      return [
        `${each.class}::${each.id}`,
        { code: codeOf(each), message: "", class: each.class, key: each.id, fields },
      ];
    });
    return list.length > 0 ? Object.fromEntries(entries) : null;
  }

  function remove(object, simulate) {
    const link = (other) =>
      Object.entries(CLASSES[other.class]).find(([name, { to }]) => to && other[name] === object.id)?.[1];
    const others = objects.filter(link);
    const plan = shown([object, ...others], "id", (each) => (each === object ? 0 : link(each).follows ? 2 : 4));
    if (others.some((each) => !link(each).follows))
      return { code: 100, message: "Some issues have been encountered.", objects: plan };
    for (const each of simulate ? [] : [object, ...others]) objects.splice(objects.indexOf(each), 1);
    return { message: "Deleted: 1", objects: plan };
  }

  function operate({ operation, class: type, key, fields, output_fields: wanted, comment, ...more }) {
    if (operation === "core/check_credentials") return { authorized: more.password === LOGIN.password };
    if (!CLASSES[type]) throw new Error(`class: '${type}' is not a valid class'`);
    const unknown = wanted
      ?.split(",")
      .find((name) => name !== "id" && name !== "*" && !CLASSES[type][name] && !NAMES[name]);
    if (unknown) throw new Error(`output_fields: invalid attribute code '${unknown}'`);
    const found = key === undefined ? [] : select(type, key);
    if (operation === "core/get") return { message: `Found: ${found.length}`, objects: shown(found, wanted) };
    if (!comment) throw new Error("Missing parameter 'comment'");
    if (operation === "core/delete")
      return found[0] ? remove(found[0], more.simulate) : { message: "Deleted: 0", objects: null };
    if (operation === "core/update")
      return { objects: shown([Object.assign(found[0], changed(found[0], fields))], wanted) };
    const blank = Object.entries(CLASSES[type]).map(([name, { to, initial }]) => [name, initial ?? (to ? "0" : "")]);
    objects.push(changed({ class: type, id: String(++lastId), ...Object.fromEntries(blank) }, fields));
    return { objects: shown(objects.slice(-1), wanted) };
  }

  function answer(form) {
    if (form.get("auth_pwd") !== LOGIN.password) return { code: 1, message: "Error: Invalid login" };
    try {
      return { code: 0, message: null, ...operate(JSON.parse(form.get("json_data"))) };
    } catch (error) {
      return { code: 100, message: `Error: ${error.message}` };
    }
  }

  const server = createServer(async (request, response) => {
    const form = new URLSearchParams(Buffer.concat(await request.toArray()).toString());
    if (request.url !== "/webservices/rest.php?version=1.3") return void response.writeHead(404).end();
    response.setHeader("content-type", "application/json").end(JSON.stringify(answer(form)));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    host: `http://127.0.0.1:${server.address().port}`,
    ...LOGIN,
    close: () => server.close().closeAllConnections(),
  };
}
