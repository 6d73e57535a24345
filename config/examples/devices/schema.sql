CREATE TABLE device_shadows (
    device_id      uuid PRIMARY KEY,
    reported_at    timestamptz NOT NULL,
    firmware       text,
    state          jsonb NOT NULL DEFAULT '{}',
    alarms_seen    text[] NOT NULL DEFAULT '{}',
    lowest_battery smallint,
    reports        bigint NOT NULL
);
