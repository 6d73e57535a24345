CREATE TABLE accounts (
    id           bigint PRIMARY KEY,
    balance      numeric(14, 2) NOT NULL,
    fees_charged integer NOT NULL DEFAULT 0
);

INSERT INTO accounts VALUES (1, 100.00), (2, 50.00);
