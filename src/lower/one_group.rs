//! Short parallel loops, and perhaps a sequential one around them, in one group: a barrier takes the place of each launch.
//!
//! Every item runs the host's scalar code for itself, so all have the same values and reach the same barriers.

use super::accumulate::{Accumulators, LARGEST_GROUP, Team};
use super::chunks::Space;
use super::device::{global_barrier, id, strided};
use super::launch::Builder;
use crate::analysis::trip_count;
use crate::ir::{Counted, Expr, Stmt, StmtKind, Storage, Type, Var, declared_vars};
use crate::normalise::copy::fresh_copy;
use crate::normalise::liveness;
use crate::plan::{Kernel, Step, has_effect};

const ROLE: &str = "sequence";
/// Where items share no local memory.
const WIDEST_GROUP: i32 = 1024;
/// Waiting for a kernel's result takes as long as this many launches.
const LAUNCHES_PER_WAIT: i32 = 6;
const MOST_UNROLLED: u32 = 8;

/// The kernels among the steps, and those of them that reduce.
fn count(steps: &[Step]) -> (i32, i32) {
    let (mut kernels, mut waits) = (0, 0);
    Step::each_kernel(steps, &mut |kernel| {
        (kernels, waits) = (kernels + 1, waits + i32::from(!kernel.folds.is_empty()))
    });
    (kernels, waits)
}

/// Chooses between one group and `launches`. `work` is that of one iteration.
pub fn launch_or(builder: &mut Builder, header: &Counted, steps: &[Step], work: &Expr, launches: Stmt) -> Stmt {
    let (kernels, waits) = count(steps);
    let is_short = work.clone().at_most(builder.size("group_work") * (kernels + waits * LAUNCHES_PER_WAIT));
    StmtKind::If(is_short.and(header.first_test()), launch(builder, steps, Some(header)), vec![launches]).into()
}

/// One group runs the steps once, or in each iteration of a loop.
pub fn launch(builder: &mut Builder, steps: &[Step], header: Option<&Counted>) -> Vec<Stmt> {
    builder.output.parts += 1;
    let (kernels, waits) = count(steps);
    let [item, size] = ["item", "group_size"].map(|name| Var::temporary(name, Type::INT));
    let mut code = Group { builder, team: Team::whole_group(&item, &size) }.steps(steps);
    let (mut summary, mut span) = ("one group runs several short loops, and the code between them", builder.nest.span);
    if let Some(header) = header {
        code = vec![StmtKind::Counted(Counted { body: code, ..header.clone() }).into()];
        (summary, span) = ("one group runs a sequential loop around short parallel ones", header.counter.span.or(span));
    }
    let results = liveness::assigned_outer(&code);
    let (stores, fetches) = builder.results(results.iter().filter(|var| var.storage != Storage::Group));

    let mut body =
        vec![Stmt::declare(&item, id("local_id", 0, Type::INT)), Stmt::declare(&size, id("local_size", 0, Type::INT))];
    body.extend(code);
    body.extend((!stores.is_empty()).then(|| Stmt::when(item.get().equals(0), stores)));
    let compiled = builder.compile(ROLE, summary, span, &[], body);

    let (team, widest) = (builder.size("team"), if waits > 0 { LARGEST_GROUP as i32 } else { WIDEST_GROUP });
    let factor = Expr::select(team.clone().above(1), (widest / LARGEST_GROUP as i32).into(), 1.into());
    let size = builder.group_size(ROLE, team * factor);
    let trips = header.map_or(Some(1.into()), trip_count);
    let in_turn = trips.map(|trips| builder.in_turn(trips.cast(&Type::DOUBLE) * (kernels + waits) * 2));
    in_turn.into_iter().chain([builder.launch_groups(compiled, 1.into(), size)]).chain(fetches).collect()
}

struct Group<'g, 'o> {
    builder: &'g mut Builder<'o>,
    team: Team,
}

impl Group<'_, '_> {
    fn steps(&mut self, steps: &[Step]) -> Vec<Stmt> {
        let each = |step: &Step| match step {
            Step::Host(stmt) => stmt.clone(),
            Step::Choose(condition, yes, no) => StmtKind::If(condition.clone(), self.steps(yes), self.steps(no)).into(),
            Step::Launch(kernel) => {
                let code = if kernel.band.is_empty() { self.single(kernel) } else { self.shared(kernel) };
                StmtKind::Block(None, fresh_copy(&code, Default::default())).into()
            }
            Step::Repeat(..) | Step::RepeatOrGroup(..) | Step::Waves(..) => {
                unreachable!("the plan keeps these out of a group")
            }
        };
        steps.iter().map(each).collect()
    }

    fn single(&self, kernel: &Kernel) -> Vec<Stmt> {
        let results = kernel.folds.iter().map(|fold| fold.var.clone()).collect();
        let stores = kernel.code.iter().any(|stmt| has_effect(stmt, &(&declared_vars(&kernel.code) | &results)));
        let mut code = kernel.code.clone();
        if stores {
            code = [vec![Stmt::when(self.team.item.clone().equals(0), code)], self.team.hand_on(results)].concat();
        }
        [code, vec![global_barrier()]].concat()
    }

    fn shared(&mut self, kernel: &Kernel) -> Vec<Stmt> {
        let (counts, space) = Space::of(kernel);
        // A group takes only short loops.
        let position = Var::temporary("at", Type::INT);
        let (saves, accumulators) = Accumulators::of_kernel(&kernel.folds, Type::INT);
        let mut code = kernel.code.clone();
        accumulators.instrument(self.builder, &mut code, &position);
        let count = Var::temporary("count", Type::INT);
        let levels = (0..kernel.band.len()).map(|level| space.product(&[level]).above(0));
        let runs = levels.reduce(Expr::and).unwrap_or(1.into());
        let (first, step) = (self.team.item.clone(), self.team.count.clone());
        let walk = vec![
            Stmt::declare(&count, Expr::select(runs, space.items(), 0.into())),
            strided(&position, first, count.get(), step, MOST_UNROLLED, space.at(kernel, &position, code)),
            global_barrier(),
        ];
        [counts, saves, walk, accumulators.tree(&self.team, true), accumulators.include_initial()].concat()
    }
}
