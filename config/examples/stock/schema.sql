CREATE TABLE stock (
    sku        text PRIMARY KEY,
    on_hand    integer NOT NULL CHECK (on_hand >= 0),
    shelf      text,
    version    integer NOT NULL DEFAULT 0,
    updated_at timestamptz NOT NULL DEFAULT now()
);

INSERT INTO stock (sku, on_hand, shelf) VALUES ('KETTLE', 2, 'A1'), ('MUG', 40, 'B3');
