CREATE TABLE stock (
    sku       text PRIMARY KEY,
    on_hand   integer NOT NULL DEFAULT 0,
    movements bigint NOT NULL DEFAULT 0,
    moved_at  timestamptz
);

INSERT INTO stock (sku, on_hand) VALUES ('bolt', 100), ('nut', 80);
