CREATE TABLE tags (
    id   bigint PRIMARY KEY,
    name text NOT NULL UNIQUE,
    uses bigint NOT NULL DEFAULT 0
);

-- The increment is the size of a block.
CREATE SEQUENCE tags_seq INCREMENT 50;

INSERT INTO tags VALUES (nextval('tags_seq'), 'sale', 10);
