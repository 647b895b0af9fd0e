export const SMALL_SHOP = `
  create table customer (id int primary key, email text unique);
  create table invoice (id int primary key, customer int not null references customer, total int);
  create table line (id int primary key, invoice int not null references invoice);
  insert into customer select id, 'c' || id from generate_series(1, 30) id;
  insert into invoice select id, id, 10 from generate_series(1, 30) id;
  insert into line select id, id from generate_series(1, 30) id`;

/** Each new customer is held, and with it what refers to it. */
export const HOLDING_CUSTOMERS = {
  tables: ["*", { table: "customer", gate: { rules: [{ name: "look", action: "hold", kinds: ["ADD"] }] } }],
};

export const newCustomer = (id) => `insert into customer values (${id}, 'c${id}');
  insert into invoice values (${id}, ${id}, 1); insert into line values (${id}, ${id})`;
