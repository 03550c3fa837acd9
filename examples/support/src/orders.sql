CREATE TABLE IF NOT EXISTS orders (
    id          INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL,
    item        TEXT NOT NULL,
    cents       INTEGER NOT NULL,
    refund_key  TEXT -- The idempotency key of the call that refunded it.
);

INSERT OR IGNORE INTO orders (id, customer_id, item, cents)
VALUES (1001, 1, 'Kettle', 3500), (1002, 1, 'Toaster', 2900), (1003, 1, 'Mug', 600), (2001, 2, 'Blender', 8900);
