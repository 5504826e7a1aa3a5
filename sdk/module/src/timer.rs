//! Running a reducer later. Timers are durable, and are set and cancelled with the transaction.

use std::marker::PhantomData;
use std::ops::Deref;

use worldkeep_schema::{Data, Duration, TimerId, Timestamp};

use crate::{Context, Result, bail};

/// A reducer that a timer can run: one declared with `#[reducer(scheduled)]`.
#[diagnostic::on_unimplemented(
    message = "a timer can only run a scheduled reducer",
    label = "declare this with `#[reducer(scheduled)]`, and give its bare name here"
)]
pub trait Scheduled {
    /// Its arguments after the context, as a tuple.
    type Arguments: Data;

    #[doc(hidden)]
    fn name(&self) -> &'static str;
}

/// What the name of a scheduled reducer stands for. It can still be called, as the function `F`.
pub struct Timed<A, F> {
    name: &'static str,
    function: F,
    arguments: PhantomData<fn(A)>,
}

impl<A, F> Timed<A, F> {
    /// The reducer of this name.
    pub const fn new(name: &'static str, function: F) -> Self {
        Self { name, function, arguments: PhantomData }
    }
}

impl<A, F> Deref for Timed<A, F> {
    type Target = F;

    fn deref(&self) -> &F {
        &self.function
    }
}

#[diagnostic::do_not_recommend]
impl<A: Data, F> Scheduled for Timed<A, F> {
    type Arguments = A;

    fn name(&self) -> &'static str {
        self.name
    }
}

impl Context<'_> {
    /// Runs a scheduled reducer once, `delay` after this call's time.
    ///
    /// ```
    /// # use worldkeep_module::prelude::*;
    /// #[reducer]
    /// fn light_fuse(ctx: &Context, bomb: u32) -> Result<()> {
    ///     ctx.after(Duration::from_secs(3), explode, (bomb,))?;
    ///     Ok(())
    /// }
    ///
    /// #[reducer(scheduled)]
    /// fn explode(ctx: &Context, bomb: u32) {
    ///     info!(ctx, "bomb {bomb} went off");
    /// }
    /// # fn main() {}
    /// ```
    pub fn after<R: Scheduled>(
        &self,
        delay: Duration,
        reducer: R,
        arguments: R::Arguments,
    ) -> Result<TimerId> {
        self.at(self.time + delay, reducer, arguments)
    }

    /// Runs a scheduled reducer once at `time`, or as soon as possible if that has passed.
    pub fn at<R: Scheduled>(
        &self,
        time: Timestamp,
        reducer: R,
        arguments: R::Arguments,
    ) -> Result<TimerId> {
        self.schedule(reducer.name(), &arguments, time, None)
    }

    /// Runs a scheduled reducer one `period` from now, and then every `period` until cancelled.
    /// Fails if the period is under a millisecond.
    pub fn every<R: Scheduled>(
        &self,
        period: Duration,
        reducer: R,
        arguments: R::Arguments,
    ) -> Result<TimerId> {
        self.schedule(reducer.name(), &arguments, self.time + period, Some(period))
    }

    /// Stops a timer, and says whether it was still to run.
    pub fn cancel(&self, timer: TimerId) -> bool {
        self.db.or_fail_call(|link| link.host.cancel(timer))
    }

    fn schedule(
        &self,
        name: &str,
        arguments: &impl Data,
        due: Timestamp,
        period: Option<Duration>,
    ) -> Result<TimerId> {
        let Some(reducer) = self.db.catalog().reducer_id(name) else {
            bail!("reducer `{name}` is not in this module; declare it at or below `module!()`");
        };
        self.db.with(|link| {
            arguments.encode(link.request);
            Ok(link.host.schedule(reducer, link.request, due, period)?)
        })
    }
}
