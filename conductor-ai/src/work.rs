//! User code, stored so that it can be run later on whichever executor suits it.

use std::any::TypeId;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;

/// A future that can move between threads.
pub type BoxFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// One call of user code, not yet begun.
pub enum Work<T> {
    /// To be polled.
    Async(BoxFuture<T>),
    /// To be run where blocking is allowed.
    Blocking(Box<dyn FnOnce() -> T + Send>),
}

impl<T> Work<T> {
    /// Runs it on the caller's thread.
    pub async fn finish(self) -> T {
        match self {
            Self::Async(future) => future.await,
            Self::Blocking(function) => function(),
        }
    }

    /// The same work, which hands its result to `take`.
    pub fn then(self, take: impl FnOnce(T) + Send + 'static) -> Work<()>
    where
        T: 'static,
    {
        match self {
            Self::Async(future) => Work::Async(Box::pin(async { take(future.await) })),
            Self::Blocking(function) => Work::Blocking(Box::new(|| take(function()))),
        }
    }
}

impl<T> fmt::Debug for Work<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Work").finish_non_exhaustive()
    }
}

/// A user's function. Two are equal if they are the same code on the same data.
pub struct Callable<I, O> {
    code: TypeId,
    data: usize,
    run: Arc<dyn Fn(I) -> Work<O> + Send + Sync>,
}

impl<I: Send + 'static, O: 'static> Callable<I, O> {
    /// `run` captures nothing that differs between two calls of this function with one `data`.
    pub(crate) fn new<F: Fn(I) -> Work<O> + Send + Sync + 'static>(data: usize, run: F) -> Self {
        Self { code: TypeId::of::<F>(), data, run: Arc::new(run) }
    }

    pub(crate) fn from_async<F, Fut>(function: F) -> Self
    where
        F: Fn(I) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = O> + Send + 'static,
    {
        let function = Arc::new(function);
        Self::new(address(&function), move |input| {
            let function = Arc::clone(&function);
            Work::Async(Box::pin(async move { function(input).await }))
        })
    }

    pub(crate) fn from_blocking<F: Fn(I) -> O + Send + Sync + 'static>(function: F) -> Self {
        let function = Arc::new(function);
        Self::new(address(&function), move |input| {
            let function = Arc::clone(&function);
            Work::Blocking(Box::new(move || function(input)))
        })
    }

    /// Prepares a call. No user code runs until the work does.
    pub fn call(&self, input: I) -> Work<O> {
        (self.run)(input)
    }
}

/// Tells instances apart. All values of a type without data are one instance.
pub fn address<T>(instance: &Arc<T>) -> usize {
    if size_of::<T>() == 0 { 0 } else { Arc::as_ptr(instance).addr() }
}

impl<I, O> Clone for Callable<I, O> {
    fn clone(&self) -> Self {
        Self { run: Arc::clone(&self.run), ..*self }
    }
}

impl<I, O> PartialEq for Callable<I, O> {
    fn eq(&self, other: &Self) -> bool {
        (self.code, self.data) == (other.code, other.data)
    }
}

impl<I, O> fmt::Debug for Callable<I, O> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Callable").finish_non_exhaustive()
    }
}
