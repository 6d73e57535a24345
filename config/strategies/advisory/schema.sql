CREATE TABLE customers (
    id     bigint PRIMARY KEY,
    points integer NOT NULL DEFAULT 0
);

-- All advisory locks of a database share one range of numbers, so the table's name goes into them.
CREATE FUNCTION customer_lock(id bigint) RETURNS bigint
    LANGUAGE sql IMMUTABLE RETURN hashtextextended('customers', id);

INSERT INTO customers VALUES (1, 500);
