insert into customers (id, name, email, city, country) values (49, 'Wrenfield Bindery', 'office@wrenfield.example', 'Ghent', 'BE');
insert into orders values (1097, 49, '2026-01-06', 'Ghent', 'open');
insert into order_lines values (1097, 1, 'C-01', 2), (1097, 2, 'G-01', 1);
update customers set city = 'Galway', country = 'IE' where id = 42;
