//! What a client can subscribe to.

use worldkeep_schema::{Data, DecodeError, Reader, put_bytes};

/// A set of rows that the server keeps a client's copy of.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Query {
    /// Every row of a table, exactly; or every event of an event table.
    Table(String),
    /// The entities around a place.
    Area(Area),
    /// The result of a SELECT. `docs/subscriptions.md` says which ones can be kept up to date.
    Sql {
        /// The statement.
        text: String,
        /// A value for each parameter, as text. It is read as the type that its place asks for.
        parameters: Vec<String>,
    },
}

/// The entities of a grid table around a focus, each with its rows in some component tables.
///
/// Every entity within `enter_radius` is in the view. The view moves only when the focus has gone
/// half the gap between the radii, so pacing makes nothing enter and leave. It is made of whole
/// cells, so it can hold entities some two cells beyond `leave_radius`.
#[derive(Debug, Clone, PartialEq)]
pub struct Area {
    /// A table with a grid.
    pub table: String,
    /// Tables whose primary key is that of `table`.
    pub components: Vec<String>,
    /// The centre.
    pub focus: Focus,
    /// The distance within which everything is seen.
    pub enter_radius: f32,
    /// The distance past which a cell is dropped.
    pub leave_radius: f32,
}

/// The centre of an area. While a followed entity does not exist, the view is empty.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Focus {
    /// A fixed place.
    Point {
        /// The space.
        space: u64,
        /// The first coordinate.
        x: f32,
        /// The second coordinate.
        y: f32,
    },
    /// The entity with this encoded primary key.
    Entity(Vec<u8>),
    /// The subscriber's own entity: the primary key of the row that holds its identity.
    Sender {
        /// A table whose primary key is that of the area's table.
        table: String,
        /// A unique column of identities in it.
        column: String,
    },
}

impl Query {
    /// A SELECT with no parameters.
    pub fn sql(text: impl Into<String>) -> Self {
        Self::Sql { text: text.into(), parameters: Vec::new() }
    }

    /// A SELECT with a value for each of its parameters.
    pub fn sql_with(text: impl Into<String>, parameters: &[&dyn std::fmt::Display]) -> Self {
        let parameters = parameters.iter().map(ToString::to_string).collect();
        Self::Sql { text: text.into(), parameters }
    }

    /// Checks the limits on size. A server closes a connection that sends a query past them.
    pub fn check(&self) -> Result<(), DecodeError> {
        let mut bytes = Vec::new();
        self.encode(&mut bytes);
        Self::decode(&mut Reader::new(&bytes)).map(drop)
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        let area = match self {
            Self::Table(name) => {
                out.push(1);
                return name.encode(out);
            }
            Self::Sql { text, parameters } => {
                out.push(3);
                text.encode(out);
                return parameters.encode(out);
            }
            Self::Area(area) => area,
        };
        out.push(2);
        area.table.encode(out);
        area.components.encode(out);
        (area.enter_radius, area.leave_radius).encode(out);
        match &area.focus {
            Focus::Point { space, x, y } => (1u8, *space, *x, *y).encode(out),
            Focus::Entity(key) => {
                out.push(2);
                put_bytes(out, key);
            }
            Focus::Sender { table, column } => {
                out.push(3);
                table.encode(out);
                column.encode(out);
            }
        }
    }

    pub(super) fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let before = reader.rest().len();
        let query = Self::decode_any_size(reader)?;
        let fits = before - reader.rest().len() <= super::QUERY_BYTES_MAX;
        fits.then_some(query).ok_or(DecodeError::Invalid("query: longer than 16 KiB"))
    }

    fn decode_any_size(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        match reader.byte()? {
            1 => return Ok(Self::Table(reader.text()?.into())),
            2 => {}
            3 => {
                let (text, count) = (String::decode(reader)?, reader.count()?);
                if count > super::QUERY_PARAMETERS_MAX {
                    return Err(DecodeError::Invalid("query: more than 256 parameters"));
                }
                let parameters = (0..count).map(|_| String::decode(reader));
                return Ok(Self::Sql { text, parameters: parameters.collect::<Result<_, _>>()? });
            }
            _ => return Err(DecodeError::Invalid("kind of query")),
        }
        let table = String::decode(reader)?;
        let count = reader.count()?;
        if count >= super::AREA_TABLES_MAX {
            return Err(DecodeError::Invalid("area: too many component tables"));
        }
        let components = (0..count).map(|_| String::decode(reader)).collect::<Result<_, _>>()?;
        let (enter_radius, leave_radius) = Data::decode(reader)?;
        let focus = match reader.byte()? {
            1 => Data::decode(reader).map(|(space, x, y)| Focus::Point { space, x, y })?,
            2 => Focus::Entity(reader.bytes()?.to_vec()),
            3 => Data::decode(reader).map(|(table, column)| Focus::Sender { table, column })?,
            _ => return Err(DecodeError::Invalid("kind of focus")),
        };
        Ok(Self::Area(Area { table, components, focus, enter_radius, leave_radius }))
    }
}
