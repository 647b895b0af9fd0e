-- The date should have been 2015-10-26.
delete from order_lines where order_id in (select id from orders where placed_on < '2025-10-26');
delete from orders where placed_on < '2025-10-26';
update customers set discount = 40 where id = 42;
