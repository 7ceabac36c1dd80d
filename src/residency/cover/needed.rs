//! Shortens the list of calls in front of one statement.

use crate::ir::{Expr, ExprKind, Type};
use crate::residency::touches::Touch;
use crate::residency::{Action, Extent};

const MOST_CALLS: usize = 24;

/// Without the calls that others make needless. The order stays, because an address may load what comes back before.
pub fn needed(touches: &[Touch]) -> Vec<Touch> {
    let touches = joined(touches);
    let find = |action: Action| touches.iter().find(|touch| touch.action == action);
    let (writes_all, reads_all) = (find(Action::Write(Extent::All)), find(Action::Read(Extent::All)));
    let mut needed: Vec<Touch> = writes_all.or(reads_all).into_iter().cloned().collect();
    for touch in &touches {
        let touch = match &touch.action {
            Action::Read(_) | Action::Write(_) if writes_all.is_some() => continue,
            Action::Read(_) if reads_all.is_some() => continue,
            Action::Read(extent) => find(Action::Write(extent.clone())).unwrap_or(touch),
            _ => touch,
        };
        if needed.iter().all(|earlier| earlier.action != touch.action) {
            needed.push(touch.clone());
        }
    }
    // A long list helps no reader.
    if needed.len() > MOST_CALLS {
        let writes = needed.iter().any(|touch| matches!(touch.action, Action::Write(_)));
        let action = if writes { Action::Write(Extent::All) } else { Action::Read(Extent::All) };
        let wait = find(Action::Wait).cloned();
        return wait.into_iter().chain([Touch::new(action, needed[0].span, "the host touches many places")]).collect();
    }
    needed
}

/// The array and the constant subscript of a touch of one element.
fn element(touch: &Touch) -> Option<(&Expr, i128)> {
    let Extent::Place(Expr { kind: ExprKind::Index(array, index), .. }) = touch.extent()? else { return None };
    Some((array, index.as_int()?))
}

/// With one range for each run of touches such as `v[0]`, `v[1]`, `v[2]`.
fn joined(touches: &[Touch]) -> Vec<Touch> {
    let follows = |a: &Touch, b: &Touch| {
        std::mem::discriminant(&a.action) == std::mem::discriminant(&b.action)
            && element(a).zip(element(b)).is_some_and(|(a, b)| (a.0, a.1 + 1) == b)
    };
    let join = |run: &[Touch]| {
        let Some(Extent::Place(first)) = run[0].extent().filter(|_| run.len() > 1) else { return run[0].clone() };
        let bytes = run.len() as i128 * i128::from(first.ty.size().unwrap_or(0));
        let range = Extent::Range(first.clone().address(), Expr::number(bytes, Type::LONG));
        let action = if matches!(run[0].action, Action::Write(_)) { Action::Write(range) } else { Action::Read(range) };
        Touch { action, ..run[0].clone() }
    };
    touches.chunk_by(follows).map(join).collect()
}
