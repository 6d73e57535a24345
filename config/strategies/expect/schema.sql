CREATE TABLE pages (
    id      bigint PRIMARY KEY,
    title   text,
    body    text,
    version integer NOT NULL DEFAULT 0
);

INSERT INTO pages VALUES (1, 'Bolt', 'Steel.', 3);
