//! A customer-support agent whose refunds wait for approval.

pub mod agent;
pub mod orders;
