//! Text to a tree that still knows how each scalar was spelt, and on which line. JSON is read as YAML.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, Tag};
use sparkgate_text::quoted;

use crate::{Error, MAX_BYTES, Remarks, invalid};

const MAX_DEPTH: usize = 64;
const MAX_NODES: usize = 128 * 1024;

#[derive(Debug)]
pub struct Node {
    pub line: usize,
    pub content: Content,
    size: Size,
}

#[derive(Debug)]
pub enum Content {
    Null,
    /// `plain` if it has no quotes, so that YAML itself might read it as a number or a boolean.
    Scalar {
        text: String,
        plain: bool,
    },
    List(Vec<Arc<Node>>),
    Map(Vec<Field>),
}

#[derive(Clone, Debug)]
pub struct Field {
    pub key: Arc<str>,
    /// Whether the key has no quotes.
    pub plain: bool,
    pub line: usize,
    pub value: Arc<Node>,
}

/// What a node comes to with its aliases expanded. Aliases share their target, so a bomb is measured, not built.
#[derive(Clone, Copy, Debug, Default)]
struct Size {
    bytes: usize,
    nodes: usize,
    depth: usize,
}

impl Node {
    pub fn get(&self, key: &str) -> Option<&Arc<Node>> {
        let Content::Map(fields) = &self.content else { return None };
        fields.iter().find(|field| &*field.key == key).map(|field| &field.value)
    }

    pub fn text_at(&self, path: &[&str]) -> Option<&str> {
        match (path, &self.content) {
            ([], Content::Scalar { text, .. }) => Some(text),
            ([key, rest @ ..], _) => self.get(key)?.text_at(rest),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct Parsed {
    /// Those that are not empty.
    pub documents: Vec<Arc<Node>>,
    pub duplicates: Remarks,
    pub differences: Remarks,
}

pub fn parse(text: &str) -> Result<Parsed, Error> {
    let mut builder = Builder::default();
    let mut parser = Parser::new_from_str(text);
    while let Some(event) = parser.next_event() {
        let (event, span) = event.map_err(|error| {
            let at = error.marker();
            invalid(format!("line {}, column {}: not valid YAML: {}", at.line(), at.col() + 1, error.info()))
        })?;
        builder.take(event, span.start.line())?;
    }
    Ok(builder.parsed)
}

#[derive(Default)]
struct Builder {
    open: Vec<Open>,
    anchors: HashMap<usize, Arc<Node>>,
    parsed: Parsed,
    total: Size,
}

/// A list or a map whose end has not come. A map's children alternate between keys and values.
struct Open {
    line: usize,
    anchor: usize,
    is_map: bool,
    children: Vec<Arc<Node>>,
}

impl Builder {
    fn take(&mut self, event: Event, line: usize) -> Result<(), Error> {
        if let Some(tag) = event.tag().filter(|tag| tag.is_custom() && tag.original() != "!") {
            return Err(invalid(format!("line {line}: the tag {} is not understood", quoted(&tag.original()))));
        }
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let is_text = tag.as_deref().and_then(Tag::core_suffix) == Some("str");
                let plain = matches!(style, ScalarStyle::Plain { .. }) && !is_text;
                let size = Size { bytes: value.len(), nodes: 1, depth: 0 };
                let is_null = plain && matches!(&*value, "" | "~" | "null" | "Null" | "NULL");
                let content = if is_null { Content::Null } else { Content::Scalar { text: value.into(), plain } };
                self.count(size, line)?;
                self.add(Arc::new(Node { line, content, size }), anchor_id);
            }
            Event::Alias { anchor_id, .. } => {
                let target = self.anchors.get(&anchor_id).cloned();
                let target =
                    target.ok_or_else(|| invalid(format!("line {line}: an alias refers to a node that holds it")))?;
                self.count(target.size, line)?;
                self.add(target, 0);
            }
            Event::SequenceStart { anchor_id, .. } => self.begin(line, anchor_id, false)?,
            Event::MappingStart { anchor_id, .. } => self.begin(line, anchor_id, true)?,
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.end()?,
            _ => {}
        }
        Ok(())
    }

    fn count(&mut self, size: Size, line: usize) -> Result<(), Error> {
        self.total.bytes += size.bytes;
        self.total.nodes += size.nodes;
        if self.open.len() + size.depth > MAX_DEPTH {
            return Err(invalid(format!("line {line}: nested more than {MAX_DEPTH} levels deep")));
        }
        if self.total.bytes > MAX_BYTES || self.total.nodes > MAX_NODES {
            let detail =
                format!("line {line}: with its aliases expanded, the manifest exceeds 512 KiB or {MAX_NODES} values");
            return Err(Error::TooLarge(detail));
        }
        Ok(())
    }

    fn begin(&mut self, line: usize, anchor: usize, is_map: bool) -> Result<(), Error> {
        self.count(Size { bytes: 0, nodes: 1, depth: 1 }, line)?;
        self.open.push(Open { line, anchor, is_map, children: Vec::new() });
        Ok(())
    }

    fn end(&mut self) -> Result<(), Error> {
        let Some(Open { line, anchor, is_map, children }) = self.open.pop() else { return Ok(()) };
        let size = children.iter().fold(Size { bytes: 0, nodes: 1, depth: 1 }, |sum, child| Size {
            bytes: sum.bytes + child.size.bytes,
            nodes: sum.nodes + child.size.nodes,
            depth: sum.depth.max(child.size.depth + 1),
        });
        let content = if is_map { Content::Map(fields(&children, &mut self.parsed)?) } else { Content::List(children) };
        self.add(Arc::new(Node { line, content, size }), anchor);
        Ok(())
    }

    fn add(&mut self, node: Arc<Node>, anchor: usize) {
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        match self.open.last_mut() {
            Some(parent) => parent.children.push(node),
            None if matches!(node.content, Content::Null) => {}
            None => self.parsed.documents.push(node),
        }
    }
}

/// Pairs keys with values. Of a key that stands twice the last wins. Merge keys add to the map's own fields, and among
/// merged maps the first wins.
fn fields(children: &[Arc<Node>], parsed: &mut Parsed) -> Result<Vec<Field>, Error> {
    let mut merged_keys = HashSet::new();
    let (mut own, mut merged, mut places) = (Vec::<Field>::new(), Vec::new(), HashMap::<&str, usize>::new());
    for [key, value] in children.as_chunks().0 {
        let line = key.line;
        match &key.content {
            Content::Scalar { text, plain: true } if text == "<<" => {
                let sources =
                    if let Content::List(sources) = &value.content { sources } else { std::slice::from_ref(value) };
                let earlier = merged.len();
                for source in sources {
                    let Content::Map(fields) = &source.content else {
                        return Err(invalid(format!("line {line}: a merge key takes a map, or a list of maps")));
                    };
                    merged.extend(fields);
                }
                let keys = || merged[earlier..].iter().map(|field: &&Field| field.key.clone());
                for key in keys().filter(|key| places.contains_key(&**key) || merged_keys.contains(key)) {
                    parsed.differences.add(|| {
                        format!("line {line}: kept the earlier {}, where kubectl takes the merged one; use one <<, and put it first", quoted(&key))
                    });
                }
                merged_keys.extend(keys());
            }
            Content::Scalar { text, plain } => {
                let field = Field { key: text.as_str().into(), plain: *plain, line, value: value.clone() };
                let place = *places.entry(text).or_insert(own.len());
                match own.get_mut(place) {
                    Some(earlier) => {
                        parsed.duplicates.add(|| {
                            format!(
                                "line {line}: duplicate key {}, which overrides line {}",
                                quoted(text),
                                earlier.line
                            )
                        });
                        *earlier = field;
                    }
                    None => own.push(field),
                }
            }
            _ => {
                return Err(invalid(format!(
                    "line {line}: a key must be text; is a {{{{ template }}}} left unrendered?"
                )));
            }
        }
    }
    let mut keys: HashSet<&str> = places.into_keys().collect();
    own.extend(merged.into_iter().filter(|field| keys.insert(&field.key)).cloned());
    Ok(own)
}
