CREATE TABLE products (
    id     bigint PRIMARY KEY,
    rating numeric(3, 2)
);

CREATE TABLE reviews (
    product_id bigint NOT NULL REFERENCES products,
    stars      integer NOT NULL
);
CREATE INDEX ON reviews (product_id);

INSERT INTO products (id) VALUES (1), (2);
INSERT INTO reviews VALUES (1, 5), (1, 4), (1, 4), (2, 3);
