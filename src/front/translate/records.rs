//! Structs, unions and enums, with the layout that the System V ABI gives them.

use std::sync::Arc;

use lang_c::ast::*;
use lang_c::span::Node;

use super::Checked;
use super::abi::Packing;
use super::context::{Context, Site, Symbol, Value, tag_key};
use super::ctype::{Access, CType, Extent, Kind, Length};
use super::declarators::{Declared, Shape};
use super::specifiers::{Attributes, int_of_size};
use crate::base::Span;
use crate::ir::{Expr, IntType, Record, Type};

#[derive(Default)]
pub struct RecordInfo {
    pub name: Option<String>,
    pub spelling: Option<String>,
    pub is_union: bool,
    pub span: Span,
    /// The declaration that defines it.
    pub site: Option<Site>,
    pub body: Option<Arc<Body>>,
    pub lowered: Option<Arc<Record>>,
}

pub struct Body {
    pub members: Vec<Member>,
    /// `None` if the layout is not known.
    pub extent: Option<Extent>,
}

pub struct Member {
    pub name: String,
    pub ty: CType,
    pub offset: u64,
}

impl RecordInfo {
    /// A record without a tag goes by the first typedef of the declaration that defines it.
    pub fn adopt_name(&mut self, name: &str, is_spelling: bool, site: Site) {
        if self.name.is_none() && self.site == Some(site) {
            self.name = Some(name.into());
            self.spelling = is_spelling.then(|| name.into());
        }
    }
}

impl Context<'_> {
    pub fn record(&mut self, node: &Node<StructType>, attributes: &Attributes) -> Checked<CType> {
        let is_union = node.node.kind.node == StructKind::Union;
        let tag = node.node.identifier.as_ref().map(|tag| self.name(tag));
        let id = self.record_id(tag, is_union, node);
        if let Some(list) = &node.node.declarations {
            let span = self.span(node);
            (self.records[id].span, self.records[id].site) = (span, Some(self.frame.site));
            let members = self.typing(|cx| cx.members(list))?;
            let packing = match [span.start, span.end - 1].map(|token| self.abi().packing_at(self.unit(), token)) {
                [first, last] if first == last && attributes.unknown.is_none() => first,
                _ => Packing::Unknown,
            };
            let layout = self.lay_out(&members, is_union, packing, attributes);
            let (offsets, extent) = layout.map_or((Vec::new(), None), |(offsets, extent)| (offsets, Some(extent)));
            let members = members.into_iter().zip(offsets.into_iter().chain(std::iter::repeat(0)));
            let members = members.map(|(Declared { name, ty, .. }, offset)| Member { name, ty, offset });
            let is_padding =
                |member: &Member| member.name.is_empty() && matches!(member.ty.access, Access::BitField(_));
            let members = members.filter(|member| !is_padding(member)).collect();
            self.records[id].body = Some(Arc::new(Body { members, extent }));
            // A use before the definition has made an incomplete type of its own.
            self.records[id].lowered = None;
        }
        Ok(Kind::Record(id).into())
    }

    fn record_id(&mut self, tag: Option<String>, is_union: bool, node: &Node<StructType>) -> usize {
        let (unit, span, fresh) = (self.frame.site.unit, self.span(node), self.records.len());
        let mut info = RecordInfo { name: tag.clone(), is_union, span, ..RecordInfo::default() };
        if let Some(tag) = tag {
            let key = tag_key(&tag);
            let stands_alone = matches!(self.unit().text(span.start.wrapping_sub(1)), b";" | b"{" | b"}")
                && self.unit().text(span.end) == b";";
            let declares = node.node.declarations.is_some() || stands_alone;
            let innermost =
                self.frame.scopes.last().and_then(|scope| scope.get(&key)).map(|found| found.symbol.clone());
            if let Some(Symbol::Type(CType { kind: Kind::Record(id), .. })) =
                if declares { innermost } else { self.lookup_local(&key) }
            {
                return id;
            }
            let definition = self.names[unit].get(&key).first().map(|&(position, _)| Site { unit, position });
            if self.is_at_file_scope() || !declares && (definition.is_some() || self.frame.result.is_none()) {
                definition.into_iter().for_each(|site| self.note_use(site));
                let id = *self.file_tags.entry((unit, tag.clone())).or_insert(fresh);
                if id != fresh {
                    return id;
                }
                info.site = definition;
                info.spelling = Some(format!("{} {tag}", if is_union { "union" } else { "struct" }));
            } else {
                self.bind(key, span, Symbol::Type(Kind::Record(fresh).into()));
            }
        }
        self.records.push(info);
        fresh
    }

    fn members(&mut self, list: &[Node<StructDeclaration>]) -> Checked<Vec<Declared>> {
        let mut members = Vec::new();
        for declaration in list {
            let StructDeclaration::Field(field) = &declaration.node else { continue };
            let specified = self.specifiers(&field.node.specifiers)?;
            if field.node.declarators.is_empty()
                && let Kind::Record(id) = specified.ty.kind
            {
                let mut member = self.declarator(&specified, Shape::default())?;
                // Only `-fms-extensions` makes a member of a named record, and no macro shows it.
                if self.records[id].name.is_some() {
                    member.ty = CType::unknown();
                }
                members.push(member);
            }
            for item in &field.node.declarators {
                let mut member = self.declarator(&specified, Shape::of(item.node.declarator.as_ref()))?;
                if let Some(width) = &item.node.bit_width {
                    member.ty.access = Access::BitField(self.constant_int(width)?.clamp(0, 128) as u64);
                }
                members.push(member);
            }
        }
        Ok(members)
    }

    /// The members' offsets and the record's extent, if they are known.
    fn lay_out(
        &mut self,
        members: &[Declared],
        is_union: bool,
        packing: Packing,
        record: &Attributes,
    ) -> Option<(Vec<u64>, Extent)> {
        let limit = match packing {
            Packing::Natural => u64::MAX,
            Packing::AtMost(limit) => limit,
            Packing::Unknown => return None,
        };
        let (mut offsets, mut end_bit, mut record_align) = (Vec::new(), 0u128, record.align.unwrap_or(1));
        for Declared { name, ty, attributes, .. } in members {
            let natural = match &ty.kind {
                Kind::Array(element, Length::Unknown) => Extent { size: 0, ..self.extent(element)? },
                _ => self.extent(ty)?,
            };
            let is_packed = record.is_packed || attributes.is_packed;
            let align = if is_packed { 1 } else { natural.align }.max(attributes.align.unwrap_or(1)).min(limit);
            let (free, unit) = (if is_union { 0 } else { end_bit }, u128::from(align) * 8);
            let (start, bits) = match ty.access {
                Access::BitField(width) => {
                    let is_plain = !is_packed && packing == Packing::Natural && align == natural.size;
                    if !is_plain || name.is_empty() && !self.abi().is_x86 {
                        return None;
                    }
                    let fits = width > 0 && free % unit + u128::from(width) <= unit;
                    (if fits { free } else { free.next_multiple_of(unit) }, u128::from(width))
                }
                _ => (free.next_multiple_of(unit), u128::from(natural.size) * 8),
            };
            if !name.is_empty() || !matches!(ty.access, Access::BitField(_)) {
                record_align = record_align.max(align);
            }
            offsets.push(u64::try_from(start / 8).ok()?);
            end_bit = end_bit.max(start + bits);
        }
        let size = u64::try_from(end_bit.div_ceil(8).next_multiple_of(record_align.into())).ok()?;
        Some((offsets, Extent { size, align: record_align }))
    }

    /// A record's members, once its definition has been read.
    pub fn body(&mut self, id: usize) -> Option<Arc<Body>> {
        let RecordInfo { body, site, spelling, .. } = &self.records[id];
        if let (None, Some(site), Some(_)) = (body, *site, spelling) {
            self.resolve(site);
        }
        self.records[id].body.clone()
    }

    /// The positions that lead to a member, through anonymous ones.
    pub fn member_path(&mut self, ty: &CType, name: &str) -> Option<Vec<usize>> {
        let Kind::Record(id) = ty.kind else { return None };
        self.body(id)?.members.iter().enumerate().find_map(|(position, member)| match member.name.as_str() {
            "" => Some([vec![position], self.member_path(&member.ty, name)?].concat()),
            own => (own == name).then(|| vec![position]),
        })
    }

    pub fn enumeration(&mut self, node: &Node<EnumType>, attributes: &Attributes) -> Checked<CType> {
        let key = node.node.identifier.as_ref().map(|tag| tag_key(&self.name(tag)));
        if node.node.enumerators.is_empty() {
            let found = key.and_then(|key| self.lookup(&key));
            return Ok(if let Some(Symbol::Type(ty)) = found { ty } else { CType::opaque("an incomplete enum", None) });
        }
        let fits = |int: IntType, value: i128| int.wrap(value) == value;
        let (mut values, mut next) = (Vec::new(), Expr::from(0));
        for Node { node: enumerator, .. } in &node.node.enumerators {
            let given = match &enumerator.expression {
                Some(expression) => self.constant_expr(expression)?,
                None => next,
            };
            let value = given.as_int().unwrap_or_default();
            let own = if fits(IntType::Int, value) { IntType::Int } else { given.ty.as_int().unwrap_or(IntType::Long) };
            let own = attributes.enum_base.unwrap_or(own);
            self.bind_enumerator(&enumerator.identifier, value, own);
            next = Expr::number(value + 1, if fits(own, value + 1) { Type::Int(own) } else { Type::LONG });
            values.push(value);
        }
        let least = if attributes.is_packed || self.abi().short_enums { 1 } else { 4 };
        let is_signed = values.iter().any(|&value| value < 0);
        let mut candidates =
            [1, 2, 4].into_iter().filter(|&bytes| bytes >= least).map(|bytes| int_of_size(bytes, is_signed));
        let smallest = candidates.find(|&int| values.iter().all(|&value| fits(int, value)));
        let int = attributes.enum_base.or(smallest).unwrap_or(int_of_size(8, is_signed));
        for (enumerator, value) in node.node.enumerators.iter().zip(values) {
            if !fits(IntType::Int, value) {
                self.bind_enumerator(&enumerator.node.identifier, value, int);
            }
        }
        let ty = if attributes.align.is_some() { CType::unknown() } else { attributes.applied_to(int.into()) };
        if let Some(key) = key {
            self.bind(key, self.span(node), Symbol::Type(ty.clone()));
        }
        Ok(ty)
    }

    fn bind_enumerator(&mut self, name: &Node<Identifier>, value: i128, int: IntType) {
        self.bind(self.name(name), self.span(name), Symbol::Value(Value::number(Expr::number(value, Type::Int(int)))));
    }
}
