-- A shop that sells tea and coffee to offices. Everything in it is invented.
create table customers (
  id int primary key,
  name text not null,
  email text not null unique,
  city text not null,
  country char(2) not null,
  discount int not null default 0 check (discount between 0 and 100)
);
create table products (
  sku text primary key,
  name text not null,
  price numeric(8, 2) not null check (price > 0)
);
create table orders (
  id int primary key,
  customer_id int not null references customers,
  placed_on date not null,
  ship_to text not null,
  status text not null
);
create table order_lines (
  order_id int not null references orders,
  line int not null,
  sku text not null references products,
  quantity int not null check (quantity > 0),
  primary key (order_id, line)
);
create index on orders (customer_id);

insert into customers (id, name, email, city, country) values
  (1, 'Alder Joinery', 'accounts@alder.example', 'Utrecht', 'NL'),
  (2, 'Amberline Outfitters', 'hello@amberline.example', 'Leeds', 'GB'),
  (3, 'Aspenfold Joinery', 'office@aspenfold.example', 'Leeds', 'GB'),
  (4, 'Basalt Bakery', 'accounts@basalt.example', 'Leeds', 'GB'),
  (5, 'Bellwick Bakery', 'hello@bellwick.example', 'Malmö', 'SE'),
  (6, 'Brackenby Dental', 'accounts@brackenby.example', 'Gdańsk', 'PL'),
  (7, 'Brightmoor Brewing', 'accounts@brightmoor.example', 'Turku', 'FI'),
  (8, 'Cinderhill Studio', 'hello@cinderhill.example', 'Köln', 'DE'),
  (9, 'Cobblemoor Outfitters', 'hello@cobblemoor.example', 'Köln', 'DE'),
  (10, 'Copperleaf Analytics', 'accounts@copperleaf.example', 'Graz', 'AT'),
  (11, 'Driftmark Florists', 'hello@driftmark.example', 'Porto', 'PT'),
  (12, 'Dunhollow Coffee', 'office@dunhollow.example', 'Leeds', 'GB'),
  (13, 'Eastwold Cycles', 'accounts@eastwold.example', 'Gdańsk', 'PL'),
  (14, 'Elmgrove Legal', 'office@elmgrove.example', 'Lyon', 'FR'),
  (15, 'Fennick Studio', 'accounts@fennick.example', 'Leeds', 'GB'),
  (16, 'Fjällby Cycles', 'hello@fjallby.example', 'Köln', 'DE'),
  (17, 'Foxhollow Print', 'accounts@foxhollow.example', 'Malmö', 'SE'),
  (18, 'Glenmarrow Analytics', 'office@glenmarrow.example', 'Utrecht', 'NL'),
  (19, 'Greyfinch Bakery', 'hello@greyfinch.example', 'Cork', 'IE'),
  (20, 'Harrowgate Joinery', 'office@harrowgate.example', 'Porto', 'PT'),
  (21, 'Heathmere Legal', 'hello@heathmere.example', 'Graz', 'AT'),
  (22, 'Ironquill Studio', 'accounts@ironquill.example', 'Graz', 'AT'),
  (23, 'Juniper Dental', 'hello@juniper.example', 'Lyon', 'FR'),
  (24, 'Kestrelby Brewing', 'accounts@kestrelby.example', 'Malmö', 'SE'),
  (25, 'Larkmead Joinery', 'accounts@larkmead.example', 'Malmö', 'SE'),
  (26, 'Lindenau Dental', 'accounts@lindenau.example', 'Utrecht', 'NL'),
  (27, 'Marlowick Legal', 'accounts@marlowick.example', 'Malmö', 'SE'),
  (28, 'Mossbank Cycles', 'office@mossbank.example', 'Graz', 'AT'),
  (29, 'Nettlecombe Logistics', 'office@nettlecombe.example', 'Leeds', 'GB'),
  (30, 'Northquay Cycles', 'hello@northquay.example', 'Utrecht', 'NL'),
  (31, 'Oakhaven Outfitters', 'hello@oakhaven.example', 'Leeds', 'GB'),
  (32, 'Orrisdale Print', 'office@orrisdale.example', 'Graz', 'AT'),
  (33, 'Pebblewick Cycles', 'hello@pebblewick.example', 'Cork', 'IE'),
  (34, 'Quillon Books', 'hello@quillon.example', 'Cork', 'IE'),
  (35, 'Redwater Brewing', 'accounts@redwater.example', 'Gdańsk', 'PL'),
  (36, 'Rookery Coffee', 'office@rookery.example', 'Porto', 'PT'),
  (37, 'Saltmarsh Print', 'hello@saltmarsh.example', 'Malmö', 'SE'),
  (38, 'Sorrelby Florists', 'hello@sorrelby.example', 'Lyon', 'FR'),
  (39, 'Tamarack Print', 'hello@tamarack.example', 'Utrecht', 'NL'),
  (40, 'Thistledown Robotics', 'hello@thistledown.example', 'Porto', 'PT'),
  (41, 'Umberly Bakery', 'office@umberly.example', 'Utrecht', 'NL'),
  (42, 'Willowmere Coffee', 'hello@willowmere.example', 'Leeds', 'GB'),
  (43, 'Vellacott Logistics', 'hello@vellacott.example', 'Utrecht', 'NL'),
  (44, 'Wrenfield Analytics', 'accounts@wrenfield.example', 'Utrecht', 'NL'),
  (45, 'Yarrowby Brewing', 'accounts@yarrowby.example', 'Leeds', 'GB'),
  (46, 'Zephyrine Legal', 'hello@zephyrine.example', 'Porto', 'PT'),
  (47, 'Ashcombe Analytics', 'office@ashcombe.example', 'Leeds', 'GB'),
  (48, 'Bramblewood Bakery', 'hello@bramblewood.example', 'Lyon', 'FR');

insert into products values
  ('T-01', 'Breakfast tea, 500 g', 14.50),
  ('T-02', 'Earl Grey, 500 g', 16.00),
  ('T-03', 'Sencha, 250 g', 12.90),
  ('T-04', 'Peppermint, 250 g', 7.40),
  ('C-01', 'House espresso, 1 kg', 23.00),
  ('C-02', 'Filter roast, 1 kg', 21.50),
  ('C-03', 'Decaf, 500 g', 13.80),
  ('G-01', 'Paper filters, box of 200', 5.20);

insert into orders
select 1000 + n, c.id, date '2025-10-01' + n, c.city, case when n > 92 then 'open' else 'shipped' end
from generate_series(1, 96) n join customers c on c.id = 1 + n * 7 % 48;

insert into order_lines
select o.id, line, (select array_agg(sku order by sku) from products)[1 + (o.id + line * 3) % 8], 1 + o.id * line % 5
from orders o, generate_series(1, 1 + o.id % 3) line;
