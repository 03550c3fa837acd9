//! Stands in for `otel.rs` in a build without that feature, in which no tracer can exist.

use std::time::SystemTime;

use conductor_ai::__runtime::Work;

use super::Attribute;

#[derive(Clone)]
pub(super) enum Tracer {}

/// With a private field, callers do not see that their code is never reached.
pub(super) struct Span(Tracer);

impl Tracer {
    pub fn start(&self, _: String, _: bool, _: Option<&str>, _: SystemTime, _: Vec<Attribute>) -> Span {
        match *self {}
    }
}

impl Span {
    pub fn traceparent(&self) -> String {
        match self.0 {}
    }

    pub fn around<T>(&self, _: Work<T>) -> Work<T> {
        match self.0 {}
    }

    pub fn set(&mut self, _: Attribute) {
        match self.0 {}
    }

    pub fn fail(&mut self, _: &str) {
        match self.0 {}
    }

    pub fn end(self, _: SystemTime) {
        match self.0 {}
    }
}
