//! Stands in for `otel.rs` in a build without that feature, in which no tracer can exist.

use std::time::SystemTime;

use conductor_ai::__runtime::Work;

use super::Attribute;

#[derive(Clone)]
pub(super) enum Tracer {}

pub(super) enum Span {}

impl Tracer {
    pub fn start(&self, _: String, _: bool, _: Option<&str>, _: SystemTime, _: Vec<Attribute>) -> Span {
        match *self {}
    }
}

impl Span {
    pub fn traceparent(&self) -> String {
        match *self {}
    }

    pub fn around<T>(&self, _: Work<T>) -> Work<T> {
        match *self {}
    }

    pub fn set(&mut self, _: Attribute) {
        match *self {}
    }

    pub fn fail(&mut self, _: &str) {
        match *self {}
    }

    pub fn end(self, _: SystemTime) {
        match self {}
    }
}
