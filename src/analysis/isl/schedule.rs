//! Asks isl for an order of statement instances with parallel loops outermost, and for the loops that walk it.

use std::ffi::{CString, c_char, c_int};

use super::{Isl, Names, Raw, Syntax, answer, effort};
use crate::analysis::atom::Symbols;
use crate::analysis::{Cond, Poly};

#[link(name = "isl")]
unsafe extern "C" {
    fn isl_union_set_read_from_str(context: Raw, text: *const c_char) -> Raw;
    fn isl_union_map_read_from_str(context: Raw, text: *const c_char) -> Raw;
    fn isl_union_map_copy(map: Raw) -> Raw;
    fn isl_union_map_free(map: Raw) -> Raw;
    fn isl_union_map_reverse(map: Raw) -> Raw;
    fn isl_union_map_apply_range(first: Raw, second: Raw) -> Raw;
    fn isl_union_map_union(a: Raw, b: Raw) -> Raw;
    fn isl_union_map_intersect(a: Raw, b: Raw) -> Raw;
    fn isl_union_map_subtract(a: Raw, b: Raw) -> Raw;
    fn isl_union_map_domain(map: Raw) -> Raw;
    fn isl_union_map_intersect_domain(map: Raw, set: Raw) -> Raw;
    fn isl_union_map_subtract_domain(map: Raw, set: Raw) -> Raw;
    fn isl_union_map_is_empty(map: Raw) -> c_int;
    fn isl_union_map_coalesce(map: Raw) -> Raw;
    fn isl_union_map_lex_lt_union_map(a: Raw, b: Raw) -> Raw;
    fn isl_union_map_is_subset(a: Raw, b: Raw) -> c_int;
    fn isl_options_set_schedule_outer_coincidence(context: Raw, value: c_int) -> c_int;
    fn isl_options_set_schedule_serialize_sccs(context: Raw, value: c_int) -> c_int;
    fn isl_options_set_schedule_maximize_coincidence(context: Raw, value: c_int) -> c_int;
    fn isl_options_set_schedule_max_coefficient(context: Raw, value: c_int) -> c_int;
    fn isl_options_set_schedule_treat_coalescing(context: Raw, value: c_int) -> c_int;
    fn isl_options_set_ast_build_atomic_upper_bound(context: Raw, value: c_int) -> c_int;
    fn isl_schedule_constraints_on_domain(domain: Raw) -> Raw;
    fn isl_schedule_constraints_set_validity(constraints: Raw, pairs: Raw) -> Raw;
    fn isl_schedule_constraints_set_coincidence(constraints: Raw, pairs: Raw) -> Raw;
    fn isl_schedule_constraints_compute_schedule(constraints: Raw) -> Raw;
    fn isl_schedule_get_map(schedule: Raw) -> Raw;
    fn isl_ast_build_alloc(context: Raw) -> Raw;
    fn isl_ast_build_node_from_schedule(build: Raw, schedule: Raw) -> Raw;
    fn isl_ast_build_node_from_schedule_map(build: Raw, order: Raw) -> Raw;
    fn isl_ast_build_set_options(build: Raw, options: Raw) -> Raw;
    fn isl_ast_node_free(node: Raw) -> Raw;
    fn isl_ast_node_get_type(node: Raw) -> c_int;
    fn isl_ast_node_for_get_iterator(node: Raw) -> Raw;
    fn isl_ast_node_for_get_init(node: Raw) -> Raw;
    fn isl_ast_node_for_get_cond(node: Raw) -> Raw;
    fn isl_ast_node_for_get_inc(node: Raw) -> Raw;
    fn isl_ast_node_for_get_body(node: Raw) -> Raw;
    fn isl_ast_node_if_get_cond(node: Raw) -> Raw;
    fn isl_ast_node_if_get_then(node: Raw) -> Raw;
    fn isl_ast_node_if_has_else(node: Raw) -> c_int;
    fn isl_ast_node_if_get_else(node: Raw) -> Raw;
    fn isl_ast_node_block_get_children(node: Raw) -> Raw;
    fn isl_ast_node_list_n_ast_node(list: Raw) -> c_int;
    fn isl_ast_node_list_get_ast_node(list: Raw, position: c_int) -> Raw;
    fn isl_ast_node_list_free(list: Raw) -> Raw;
    fn isl_ast_node_user_get_expr(node: Raw) -> Raw;
}

/// Statements `S0`, `S1` and so on, as isl's union sets and maps.
pub struct Polyhedra {
    pub instances: String,
    pub source_order: String,
    pub reads: String,
    pub writes: String,
    /// Without these, isl chooses the order.
    pub delays: Option<Delays>,
}

/// An order in which the updates that no instance needs come last.
pub struct Delays {
    /// What is known of the parameters.
    pub context: String,
    /// Each instance's place if it does not wait; and for those that may, their target and their later place.
    pub maps: [String; 3],
    pub dimensions: usize,
}

pub enum Node {
    /// `for (iterator = first; iterator < end; iterator += step)`. Iterators are numbered by their depth in the order.
    Loop {
        iterator: usize,
        first: Poly,
        end: Poly,
        step: i128,
        body: Vec<Node>,
    },
    Choice(Cond, Vec<Node>, Vec<Node>),
    /// A statement's number, and its coordinates.
    Instance(usize, Vec<Poly>),
}

/// An owned `isl_union_map`, or null after an error.
struct Pairs(Raw);

// SAFETY: as for the sets of the parent module. No object outlives `Isl::reorder`.
impl Pairs {
    fn copy(&self) -> Raw {
        unsafe { isl_union_map_copy(self.0) }
    }

    fn with(&self, operation: unsafe extern "C" fn(Raw, Raw) -> Raw, other: &Pairs) -> Pairs {
        Pairs(unsafe { operation(self.copy(), other.copy()) })
    }

    /// The pairs of instances that this and `other` map to one element.
    fn meeting(&self, other: &Pairs) -> Pairs {
        Pairs(unsafe { isl_union_map_apply_range(self.copy(), isl_union_map_reverse(other.copy())) })
    }

    fn without_instances_of(&self, other: &Pairs) -> Pairs {
        Pairs(unsafe { isl_union_map_subtract_domain(self.copy(), isl_union_map_domain(other.copy())) })
    }

    /// The pairs of instances that this order takes first and second.
    fn sequence(&self) -> Pairs {
        self.with(isl_union_map_lex_lt_union_map, self)
    }
}

impl Drop for Pairs {
    fn drop(&mut self) {
        unsafe { isl_union_map_free(self.0) };
    }
}

impl Isl {
    /// `names` gives meaning to the parameters, and to the iterators `c0`, `c1` and so on.
    pub fn reorder(&self, polyhedra: &Polyhedra, symbols: &Symbols, names: Names) -> Option<Vec<Node>> {
        let Polyhedra { instances, source_order, reads, writes, delays } = polyhedra;
        // Each write is held against each access.
        if !effort::spend((instances.len() + reads.len() + writes.len()) as u64 * 64) {
            return None;
        }
        unsafe {
            super::isl_ctx_reset_operations(self.0);
            super::isl_ctx_reset_error(self.0);
            isl_options_set_ast_build_atomic_upper_bound(self.0, 1);
        }
        let [order, reads, writes] = [source_order, reads, writes].map(|map| self.pairs(map));
        let conflicts = writes
            .meeting(&writes.with(isl_union_map_union, &reads))
            .with(isl_union_map_union, &reads.meeting(&writes));
        let dependences = conflicts.with(isl_union_map_intersect, &order.sequence());
        let dependences = Pairs(unsafe { isl_union_map_coalesce(dependences.copy()) });
        let (order, tree) = match delays {
            Some(delays) => self.with_delays(instances, &dependences, delays)?,
            None => self.parallel_first(instances, &dependences),
        };
        let keeps_dependences = answer(unsafe { isl_union_map_is_subset(dependences.0, order.sequence().0) })?;
        tree.nodes(symbols, names).filter(|_| keeps_dependences)
    }

    fn pairs(&self, text: &str) -> Pairs {
        Pairs(unsafe { isl_union_map_read_from_str(self.0, CString::new(text).unwrap_or_default().as_ptr()) })
    }

    fn instances(&self, text: &str) -> Raw {
        unsafe { isl_union_set_read_from_str(self.0, CString::new(text).unwrap_or_default().as_ptr()) }
    }

    fn parallel_first(&self, instances: &str, dependences: &Pairs) -> (Pairs, Tree) {
        unsafe {
            isl_options_set_schedule_outer_coincidence(self.0, 1);
            isl_options_set_schedule_maximize_coincidence(self.0, 1);
            isl_options_set_schedule_serialize_sccs(self.0, 1);
            isl_options_set_schedule_treat_coalescing(self.0, 1);
            isl_options_set_schedule_max_coefficient(self.0, 8);
            let mut wishes = isl_schedule_constraints_on_domain(self.instances(instances));
            wishes = isl_schedule_constraints_set_validity(wishes, dependences.copy());
            wishes = isl_schedule_constraints_set_coincidence(wishes, dependences.copy());
            let schedule = isl_schedule_constraints_compute_schedule(wishes);
            (
                Pairs(isl_schedule_get_map(schedule)),
                Tree::built(isl_ast_build_alloc(self.0), isl_ast_build_node_from_schedule, schedule),
            )
        }
    }

    fn with_delays(&self, instances: &str, dependences: &Pairs, delays: &Delays) -> Option<(Pairs, Tree)> {
        let [prompt, target, late] = delays.maps.each_ref().map(|map| {
            Pairs(unsafe { isl_union_map_intersect_domain(self.pairs(map).copy(), self.instances(instances)) })
        });
        let late = late.without_instances_of(&dependences.with(isl_union_map_subtract, &target.meeting(&target)));
        if answer(unsafe { isl_union_map_is_empty(late.0) })? {
            return None;
        }
        let order = late.with(isl_union_map_union, &prompt.without_instances_of(&late));
        let order = Pairs(unsafe { isl_union_map_coalesce(order.copy()) });
        // Every other dimension is a place among statements, and must not become a loop.
        let places: Vec<String> = (0..delays.dimensions).map(|at| format!("d{at}")).collect();
        let options = self.pairs(&format!("{{ [{}] -> unroll[at] : at mod 2 = 0 }}", places.join(", ")));
        let tree = unsafe {
            let context =
                super::isl_set_read_from_str(self.0, CString::new(&*delays.context).unwrap_or_default().as_ptr());
            let build = isl_ast_build_set_options(super::isl_ast_build_from_context(context), options.copy());
            Tree::built(build, isl_ast_build_node_from_schedule_map, order.copy())
        };
        Some((order, tree))
    }
}

/// An owned `isl_ast_node`. The numbers below are those of `isl_ast_node_type` and `isl_ast_expr_op_type`.
struct Tree(Raw);

impl Drop for Tree {
    fn drop(&mut self) {
        unsafe { isl_ast_node_free(self.0) };
    }
}

impl Tree {
    /// Takes the build and the order.
    unsafe fn built(build: Raw, make: unsafe extern "C" fn(Raw, Raw) -> Raw, order: Raw) -> Tree {
        unsafe {
            let tree = Tree(make(build, order));
            super::isl_ast_build_free(build);
            tree
        }
    }

    fn nodes(&self, symbols: &Symbols, names: Names) -> Option<Vec<Node>> {
        type Getter = unsafe extern "C" fn(Raw) -> Raw;
        let syntax = |get: Getter| Syntax(unsafe { get(self.0) });
        let inner = |get: Getter| Tree(unsafe { get(self.0) }).nodes(symbols, names);
        // Statements and iterators are a letter and a number.
        let number = |name: &Syntax| {
            usize::try_from(name.leaf(&|name| Some(name[1..].parse::<i128>().ok()?.into()))?.as_constant()?).ok()
        };
        let node = match unsafe { isl_ast_node_get_type(self.0) } {
            1 => {
                let (op @ (18 | 19), sides) = syntax(isl_ast_node_for_get_cond).operation()? else { return None };
                Node::Loop {
                    iterator: number(&syntax(isl_ast_node_for_get_iterator))?,
                    first: syntax(isl_ast_node_for_get_init).value(symbols, names)?,
                    end: sides.get(1)?.value(symbols, names)? + i128::from(op == 18),
                    step: syntax(isl_ast_node_for_get_inc).value(symbols, names)?.as_constant()?,
                    body: inner(isl_ast_node_for_get_body)?,
                }
            }
            2 => {
                let has_else = answer(unsafe { isl_ast_node_if_has_else(self.0) })?;
                let otherwise = if has_else { inner(isl_ast_node_if_get_else)? } else { Vec::new() };
                Node::Choice(
                    syntax(isl_ast_node_if_get_cond).condition(symbols, names)?,
                    inner(isl_ast_node_if_get_then)?,
                    otherwise,
                )
            }
            3 => unsafe {
                let list = isl_ast_node_block_get_children(self.0);
                let count = isl_ast_node_list_n_ast_node(list);
                let children: Vec<Tree> = (0..count).map(|at| Tree(isl_ast_node_list_get_ast_node(list, at))).collect();
                isl_ast_node_list_free(list);
                let lists: Option<Vec<_>> = children.iter().map(|child| child.nodes(symbols, names)).collect();
                return Some(lists.filter(|_| count >= 0)?.into_iter().flatten().collect());
            },
            5 => {
                let (_, parts) = syntax(isl_ast_node_user_get_expr).operation()?;
                let (name, coordinates) = parts.split_first()?;
                Node::Instance(
                    number(name)?,
                    coordinates.iter().map(|at| at.value(symbols, names)).collect::<Option<_>>()?,
                )
            }
            _ => return None,
        };
        Some(vec![node])
    }
}
