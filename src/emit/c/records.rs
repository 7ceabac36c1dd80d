//! Structs and unions. One that the text cannot name gets a mirror, with exactly the host's layout.

use std::fmt::Write;
use std::sync::Arc;

use super::Printer;
use super::names::unique;
use crate::ir::{Layout, Record, Type};

pub struct Mirror {
    record: Arc<Record>,
    name: String,
    members: Vec<Member>,
}

#[derive(Clone)]
pub struct Member {
    pub name: String,
    pub ty: Type,
    /// The position in the record's layout. Padding has none.
    pub field: Option<usize>,
}

impl Printer {
    pub(super) fn is_mirrored(&self, record: &Record) -> bool {
        !self.dialect.is_prose && !self.home.names_record(record)
    }

    pub(super) fn record_name(&mut self, record: &Arc<Record>) -> String {
        if self.is_mirrored(record) {
            return self.mirror(record).name.clone();
        }
        self.rely_on(record);
        record.spelling.clone().unwrap_or_else(|| record.name.clone())
    }

    /// The members that an initialiser lists, in order.
    pub(super) fn members(&mut self, record: &Arc<Record>, of_mirror: bool) -> Vec<Member> {
        if of_mirror {
            return self.mirror(record).members.clone();
        }
        self.rely_on(record);
        let fields = record.layout.get().into_iter().flat_map(|layout| &layout.fields).enumerate();
        fields
            .filter(|(_, field)| !field.name.is_empty() || matches!(field.ty, Type::Record(_)))
            .map(|(at, field)| Member { name: field.name.clone(), ty: field.ty.clone(), field: Some(at) })
            .collect()
    }

    fn rely_on(&mut self, record: &Arc<Record>) {
        if self.home.names_record(record) && record.layout.get().is_some() && !self.file.records.contains(record) {
            self.file.records.push(record.clone());
        }
    }

    fn mirror(&mut self, record: &Arc<Record>) -> &Mirror {
        let known = self.file.mirrors.iter().position(|mirror| mirror.record == *record);
        let position = known.unwrap_or_else(|| {
            let mirror = self.define_mirror(record);
            self.file.mirrors.push(mirror);
            self.file.mirrors.len() - 1
        });
        &self.file.mirrors[position]
    }

    fn define_mirror(&mut self, record: &Arc<Record>) -> Mirror {
        let layout = record.layout.get().unwrap_or(const { &Layout { size: 1, align: 1, fields: Vec::new() } });
        let (mut members, attributes) = arrange(layout, record.is_union, !self.home.is_device());
        let mut text = format!("typedef {}{attributes} {{\n", if record.is_union { "union" } else { "struct" });
        // In C++ a member hides a type of its name.
        let mut types = Vec::new();
        if self.dialect.is_cplusplus {
            types.extend(members.iter().map(|member| self.type_name(member.ty.innermost())));
        }
        for at in 0..members.len() {
            let is_taken = |name: &str| members[..at].iter().map(|m| &m.name).chain(&types).any(|other| other == name);
            let name = unique(self.dialect, &members[at].name, is_taken);
            let _ = writeln!(text, "    {};", self.declarator(&members[at].ty, &name, false));
            members[at].name = name;
        }
        let name = self.name_copy(&record.name);
        let check = self.name_copy(&format!("{}_has_host_size", record.name));
        let _ = write!(text, "}} {name};\ntypedef char {check}[sizeof({name}) == {} ? 1 : -1];", layout.size);
        self.file.definitions.push(text);
        Mirror { record: record.clone(), name, members }
    }
}

/// The members, padding included, and the attributes that reproduce `layout`. Only the host has empty ones.
fn arrange(layout: &Layout, is_union: bool, keeps_empty: bool) -> (Vec<Member>, String) {
    let fields = layout.fields.iter().enumerate();
    let kept: Vec<_> = fields
        .filter_map(|(at, field)| Some((at, field, field.ty.size().filter(|size| keeps_empty || *size > 0)?)))
        .collect();
    let is_packed = kept
        .iter()
        .any(|(_, field, _)| field.offset % field.ty.alignment() != 0 || field.ty.alignment() > layout.align);
    let padding = |bytes| Member { name: "padding".into(), ty: Type::UCHAR.array(bytes), field: None };
    let (mut members, mut end, mut natural) = (Vec::new(), 0u64, 1);
    for (at, field, size) in kept {
        let align = if is_packed { 1 } else { field.ty.alignment() };
        if field.offset > end.next_multiple_of(align) {
            members.push(padding(field.offset - end));
        }
        let name = if field.name.is_empty() { "unnamed" } else { &field.name };
        members.push(Member { name: name.into(), ty: stored(&field.ty), field: Some(at) });
        end = end.max(field.offset + size);
        natural = natural.max(align);
    }
    if layout.size > end.next_multiple_of(layout.align.max(1)) {
        members.push(padding(if is_union { layout.size } else { layout.size - end }));
    }
    let attributes = match (is_packed, natural == layout.align) {
        (false, true) => String::new(),
        (true, true) => " __attribute__((packed))".into(),
        (false, false) => format!(" __attribute__((aligned({})))", layout.align),
        (true, false) => format!(" __attribute__((packed, aligned({})))", layout.align),
    };
    (members, attributes)
}

/// A mirror holds pointers as integers, which have the host's size on every device.
fn stored(ty: &Type) -> Type {
    match ty {
        Type::Pointer(_) => Type::LONG,
        Type::Array(element, length) => stored(element).array(*length),
        _ => ty.clone(),
    }
}
