CREATE TABLE usage_hours (
    account_id bigint,
    meter      text,
    hour       timestamptz,
    quantity   numeric NOT NULL,
    amount     numeric(24, 6) NOT NULL,
    records    integer NOT NULL,
    PRIMARY KEY (account_id, meter, hour)
);
