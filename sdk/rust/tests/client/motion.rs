//! Interpolation and the clock, over a link with jitter.

use std::time::Duration;

use worldkeep_client::{Timestamp, ViewId};
use worldkeep_net::wire::Notice;

use crate::generated::rules::*;
use crate::script::{Script, TICK, def, seeded, singles};

const FRAME: Duration = Duration::from_millis(5);
/// How far a body that moves 1 on each tick goes in a frame.
const STEP: f32 = 0.1;

fn area() -> (Script, ViewId) {
    let mut script = Script::new();
    script.tick = 1;
    let body = singles(&[Body { id: 1, x: 0.0, y: 2.0 }]);
    let (_, view) = script.hold(Body::around_point(0, 0.0, 0.0, 999.0), vec![def("body")], &body);
    (script, view)
}

/// Delivers each tick's `x` up to 40 ms late, and gives the drawn `x` of each frame.
fn watch(updates: impl Iterator<Item = (u32, f32)>) -> Vec<f32> {
    let ((mut script, view), mut rng, mut path) = (area(), seeded(), Vec::new());
    let (start, mut newest) = (script.now, 0.0);
    let mut draw_until = |script: &mut Script, end, newest| {
        while script.now < end {
            script.pass(FRAME);
            let body = script.game.db().body().id().interpolated(1).unwrap();
            assert!(body.x <= newest && body.y == 2.0, "{body:?} is ahead of {newest}");
            path.push(body.x);
        }
    };
    for (tick, x) in updates {
        let late = if tick % 16 == 1 { 0 } else { rng.u32(..=8) };
        draw_until(&mut script, start + TICK * (tick - 1) + FRAME * late, newest);
        script.move_body(view, tick, x);
        newest = x;
    }
    let end = script.now + 20 * TICK;
    draw_until(&mut script, end, newest);
    assert_eq!(path.last(), Some(&newest));
    path
}

fn steps(path: &[f32]) -> impl Iterator<Item = f32> {
    path.windows(2).map(|pair| pair[1] - pair[0])
}

#[test]
fn steady_motion_is_drawn_at_a_steady_speed_one_tick_more_than_its_period_behind() {
    for period in [1, 4, 8] {
        let path = watch((1..=160).filter(|at| at % period == 0).map(|at| (at + 1, at as f32)));
        for (frame, x) in path.iter().enumerate().take(1500).skip(400) {
            let expected = (frame + 1) as f32 * STEP - (period + 1) as f32;
            assert!((x - expected).abs() < 1e-3, "period {period}, frame {frame}: {x}");
        }
    }
}

#[test]
fn rests_losses_and_changes_of_period_make_no_jump() {
    let is_sent = |at: u32| match at {
        0..40 => !at.is_multiple_of(7),
        40..120 => at.is_multiple_of(8),
        120..160 | 260.. => true,
        _ => false,
    };
    let x = |at: u32| (at.min(159) + at.saturating_sub(259)) as f32;
    let path = watch((1..300).filter(|&at| is_sent(at)).map(|at| (at + 1, x(at))));
    assert!(steps(&path).all(|step| step >= 0.0), "it went back");
    // The first long gap is taken for a rest, and what it covered is then made up in a tick.
    assert!(steps(&path).all(|step| step <= 8.0 * STEP + 0.01), "it jumped");
    assert!(steps(&path[1500..]).all(|step| step <= STEP * 1.51), "it leapt from its rest");
}

#[test]
fn the_clock_follows_the_quickest_round_trip_and_never_goes_back() {
    let (mut script, mut rng) = (Script::new(), seeded());
    let (start, mut last) = (script.now, Timestamp(0));
    for round in 0..40 {
        script.listen();
        let ping = script.pings.pop().unwrap();
        let [up, down] = [(); 2].map(|()| if round % 8 == 0 { 20 } else { rng.u64(21..400) });
        script.pass(Duration::from_millis(up));
        let time = Timestamp((script.now - start).as_micros() as i64);
        script.pass(Duration::from_millis(down));
        script.tell(|message| message.add(Notice::Pong(ping, time)));
        let estimate = script.game.server_time().unwrap();
        assert!(estimate >= last);
        assert_eq!(estimate.0, (script.now - start).as_micros() as i64);
        assert_eq!(script.game.round_trip(), Some(Duration::from_millis(40)));
        last = estimate;
        script.pass(Duration::from_secs(2));
    }
    // The next server's clock is behind.
    script.cut();
    script.connect(Some(&[]));
    assert!(script.game.server_time().unwrap() >= last);
}
