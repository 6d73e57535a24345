-- The replica's tables. Foreign keys do not cascade here even where the source's do: every row
-- that a cascade touches has a change event of its own. They are deferred, so that a parent
-- can be deleted and created again under its children.

CREATE TYPE order_status AS ENUM ('new', 'paid', 'shipped');

CREATE TABLE customers (
    id      bigint PRIMARY KEY,
    name    text NOT NULL,
    profile jsonb
);

CREATE TABLE orders (
    id          bigint PRIMARY KEY,
    customer_id bigint NOT NULL REFERENCES customers INITIALLY DEFERRED,
    status      order_status NOT NULL,
    placed_at   timestamptz NOT NULL,
    deliver_on  date
);

CREATE INDEX ON orders (customer_id);

CREATE TABLE order_lines (
    order_id bigint REFERENCES orders INITIALLY DEFERRED,
    line     integer,
    sku      text NOT NULL,
    quantity integer NOT NULL,
    price    numeric(10, 2) NOT NULL,
    PRIMARY KEY (order_id, line)
);
