update products set price = 24.50 where sku = 'C-01';
update customers set email = replace(email, split_part(email, '@', 1) || '@', 'kitchen@') where id = 42;
delete from order_lines where order_id = 1095;
delete from orders where id = 1095;
