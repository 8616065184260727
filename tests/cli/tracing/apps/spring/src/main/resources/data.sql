insert into country (id) select x from system_range(1, 8);
insert into author (id, name, country_id) select x, 'Author ' || x, x from system_range(1, 8);
insert into book (id, author_id) select x, x from system_range(1, 8);
insert into award (id, author_id) select x, x from system_range(1, 8);
