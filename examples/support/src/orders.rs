//! The agent's tools, over a database of orders.

use std::path::PathBuf;

use anyhow::Result;
use conductor_ai::{HookContext, Secret, StateView, TerminalError, ToolContext, tools};
use hmac::{Hmac, KeyInit, Mac};
use rusqlite::{Connection, OptionalExtension};
use serde::Serialize;
use sha2::Sha256;

/// The key of the customer's id in the run's state, which the model can neither see nor set.
pub const CUSTOMER_ID: &str = "customer_id";

/// Up to this many cents, a refund needs nobody's approval.
const SMALL_REFUND: u32 = 1000;

/// Looks up and refunds the orders of the run's customer.
#[derive(Debug)]
pub struct Orders {
    path: PathBuf,
}

#[derive(Serialize)]
struct Order {
    item: String,
    cents: u32,
    refunded: bool,
}

#[derive(Serialize)]
struct Receipt {
    text: String,
    signature: String,
}

#[tools]
impl Orders {
    /// Opens the database, and creates it with four sample orders if it is new.
    pub fn open(path: impl Into<PathBuf>) -> Result<Self> {
        let path = path.into();
        Connection::open(&path)?.execute_batch(include_str!("orders.sql"))?;
        Ok(Self { path })
    }

    /// Look up one of the customer's orders.
    #[tool]
    fn look_up_order(&self, order_id: u32, ctx: &ToolContext) -> Result<Order> {
        let order = self.find(order_id, ctx.state().into())?;
        Ok(order.ok_or_else(|| TerminalError::new("The customer has no such order."))?)
    }

    /// Refund one of the customer's orders in full, and get a signed receipt.
    #[tool(approval_when = Self::is_large, sequential)]
    fn refund_order(
        &self,
        order_id: u32,
        #[credential("RECEIPT_KEY")] key: Secret,
        ctx: &ToolContext,
    ) -> Result<Receipt> {
        let order = self.look_up_order(order_id, ctx)?;
        ctx.progress(format!("Refunding the {}", order.item));
        // A call can run twice. Its repeat has the same key and succeeds again, while any other call fails.
        let sql =
            "UPDATE orders SET refund_key = ?2 WHERE id = ?1 AND (refund_key IS NULL OR refund_key = ?2)";
        if Connection::open(&self.path)?.execute(sql, (order_id, ctx.idempotency_key()))? == 0 {
            return Err(TerminalError::new("The order is already refunded.").into());
        }
        ctx.progress("Signing the receipt");
        // The signature lets the shop tell a real receipt from one that a model or a customer made up.
        let text = format!("Order {order_id}: {} cents refunded", order.cents);
        let mac = Hmac::<Sha256>::new_from_slice(key.expose().as_bytes())?.chain_update(&text);
        Ok(Receipt { text, signature: hex::encode(mac.finalize().into_bytes()) })
    }

    fn is_large(&self, order_id: u32, ctx: &HookContext) -> Result<bool> {
        Ok(self.find(order_id, ctx.state())?.is_some_and(|order| order.cents > SMALL_REFUND))
    }

    fn find(&self, order_id: u32, state: StateView<'_>) -> Result<Option<Order>> {
        // Without it the model would have to make its answers up.
        let customer: u32 =
            state.get(CUSTOMER_ID)?.ok_or_else(|| TerminalError::fatal("The run has no customer."))?;
        let sql = "SELECT item, cents, refund_key IS NOT NULL FROM orders WHERE id = ?1 AND customer_id = ?2";
        let order = Connection::open(&self.path)?.query_row(sql, (order_id, customer), |row| {
            Ok(Order { item: row.get(0)?, cents: row.get(1)?, refunded: row.get(2)? })
        });
        Ok(order.optional()?)
    }
}
