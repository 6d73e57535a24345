CREATE TABLE products (
    id      bigint PRIMARY KEY,
    sold    bigint NOT NULL DEFAULT 0,
    version integer NOT NULL DEFAULT 0
);

INSERT INTO products VALUES (1, 40, 7);
