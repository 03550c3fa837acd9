//! A support chat whose larger refunds wait for approval.

pub mod agent;
pub mod orders;
