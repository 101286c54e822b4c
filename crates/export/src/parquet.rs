//! Rows as Parquet, with the columns and types that the row's JSON Schema gives.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use parquet::basic::Compression;
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::file::properties::WriterProperties;
use parquet::file::reader::SerializedFileReader;
use parquet::file::writer::SerializedFileWriter;
use parquet::record::Field as Cell;
use parquet::schema::parser::parse_message_type;
use serde_json::Value;

use crate::{Export, schema};

/// About how much is held in memory for each split.
const GROUP_BYTES: usize = 32 << 20;

enum Field {
    /// The number of its column.
    Leaf(usize),
    Optional(Box<Field>),
    List(Box<Field>),
    Record(Vec<(String, Field)>),
}

impl Field {
    /// Also returns it in Parquet's notation. `columns` counts the leaves so far.
    fn read(name: &str, schema: &Value, columns: &mut usize) -> Result<(Self, String)> {
        // A type that may be null is listed with `null` after it.
        let (is_optional, kind) =
            (schema["type"].is_array(), schema["type"].as_str().or(schema["type"][0].as_str()));
        let repetition = if is_optional { "optional" } else { "required" };
        let mut leaf = |physical: &str, logical: &str| {
            *columns += 1;
            (Self::Leaf(*columns - 1), format!("{repetition} {physical} {name} {logical};"))
        };
        let (field, text) = match kind {
            Some("string") => leaf("binary", "(STRING)"),
            Some("integer") => leaf("int64", ""),
            Some("number") => leaf("double", ""),
            Some("array") => {
                let (element, text) = Self::read("element", &schema["items"], columns)?;
                (
                    Self::List(element.into()),
                    format!(
                        "{repetition} group {name} (LIST) {{ repeated group list {{ {text} }} }}"
                    ),
                )
            }
            Some("object") => {
                let (record, text) = Self::record(schema, columns)?;
                (record, format!("{repetition} group {name} {{ {text} }}"))
            }
            _ => bail!("`{name}` has no Parquet type"),
        };
        Ok((if is_optional { Self::Optional(field.into()) } else { field }, text))
    }

    fn record(schema: &Value, columns: &mut usize) -> Result<(Self, String)> {
        let (mut fields, mut texts) = (Vec::new(), String::new());
        for name in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            let (field, text) = Self::read(name, &schema["properties"][name], columns)?;
            fields.push((name.to_owned(), field));
            texts += &text;
        }
        Ok((Self::Record(fields), texts))
    }

    /// Adds a value, or its absence, to the columns. `depth` counts the lists around it.
    fn shred(&self, value: Option<&Value>, levels: Levels, depth: i16, columns: &mut [Column]) {
        let defined = Levels { definition: levels.definition + 1, ..levels };
        match self {
            Self::Leaf(index) => {
                columns[*index].levels.push(levels);
                columns[*index].values.extend(value.cloned());
            }
            Self::Optional(inner) => match value.filter(|it| !it.is_null()) {
                None => inner.shred(None, levels, depth, columns),
                value => inner.shred(value, defined, depth, columns),
            },
            Self::List(element) => {
                match value.and_then(Value::as_array).and_then(|it| it.split_first()) {
                    None => element.shred(None, levels, depth + 1, columns),
                    Some((first, rest)) => {
                        element.shred(Some(first), defined, depth + 1, columns);
                        let repeated = Levels { repetition: depth + 1, ..defined };
                        rest.iter().for_each(|item| {
                            element.shred(Some(item), repeated, depth + 1, columns)
                        });
                    }
                }
            }
            Self::Record(fields) => {
                for (name, field) in fields {
                    field.shred(value.map(|it| &it[name]), levels, depth, columns);
                }
            }
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Levels {
    definition: i16,
    repetition: i16,
}

#[derive(Clone, Default)]
struct Column {
    levels: Vec<Levels>,
    values: Vec<Value>,
}

struct Table {
    writer: SerializedFileWriter<File>,
    row: Field,
    columns: Vec<Column>,
    bytes: usize,
}

impl Table {
    fn create(path: &Path) -> Result<Self> {
        let mut count = 0;
        let (row, text) = Field::record(&schema(), &mut count)?;
        let message = Arc::new(parse_message_type(&format!("message row {{ {text} }}"))?);
        let properties =
            Arc::new(WriterProperties::builder().set_compression(Compression::SNAPPY).build());
        let writer = SerializedFileWriter::new(File::create(path)?, message, properties)?;
        Ok(Self { writer, row, columns: vec![Column::default(); count], bytes: 0 })
    }

    fn add(&mut self, row: &Value) -> Result<()> {
        self.row.shred(Some(row), Levels::default(), 0, &mut self.columns);
        self.bytes += row.to_string().len();
        if self.bytes > GROUP_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        if std::mem::take(&mut self.bytes) == 0 {
            return Ok(());
        }
        let mut group = self.writer.next_row_group()?;
        for Column { levels, values } in self.columns.iter_mut().map(std::mem::take) {
            let (definitions, repetitions): (Vec<_>, Vec<_>) =
                levels.iter().map(|it| (it.definition, it.repetition)).unzip();
            let (defined, repeated, values) =
                (Some(&definitions[..]), Some(&repetitions[..]), values.iter());
            let mut column = group.next_column()?.context("the schema lacks a column")?;
            match column.untyped() {
                ColumnWriter::Int64ColumnWriter(it) => it.write_batch(
                    &Vec::from_iter(values.filter_map(Value::as_i64)),
                    defined,
                    repeated,
                ),
                ColumnWriter::DoubleColumnWriter(it) => it.write_batch(
                    &Vec::from_iter(values.filter_map(Value::as_f64)),
                    defined,
                    repeated,
                ),
                ColumnWriter::ByteArrayColumnWriter(it) => it.write_batch(
                    &Vec::from_iter(values.filter_map(Value::as_str).map(ByteArray::from)),
                    defined,
                    repeated,
                ),
                _ => bail!("a column has a type that no field has"),
            }?;
            column.close()?;
        }
        Ok(group.close().map(drop)?)
    }
}

impl Export<'_> {
    /// Writes a dataset into the empty folder `root`: a file for each split, the schema and a card.
    /// `filters` are the flags that chose the tasks, for the card.
    pub fn write_parquet(&self, root: &Path, digest: &str, filters: &[String]) -> Result<()> {
        fs::create_dir(root.join("data"))?;
        let mut tables = BTreeMap::new();
        self.each(|task, split| {
            let table = tables
                .remove(split)
                .map_or_else(|| Table::create(&root.join(format!("data/{split}.parquet"))), Ok)?;
            tables
                .entry(split.to_owned())
                .or_insert(table)
                .add(&serde_json::to_value(self.row(task, split)?)?)
        })?;
        for mut table in tables.into_values() {
            table.flush()?;
            table.writer.close()?;
        }
        fs::write(root.join("row.schema.json"), format!("{:#}\n", schema()))?;
        Ok(fs::write(root.join("README.md"), self.card(digest, filters)?)?)
    }
}

/// The rows of any Parquet file, with the columns that hold a text or a number.
pub fn read_parquet(path: &Path) -> Result<Vec<BTreeMap<String, String>>> {
    let cell = |(name, field): (String, Cell)| match field {
        Cell::Str(text) => Some((name, text)),
        Cell::Null
        | Cell::Group(_)
        | Cell::ListInternal(_)
        | Cell::MapInternal(_)
        | Cell::Bytes(_) => None,
        other => Some((name, other.to_string())),
    };
    let rows = SerializedFileReader::new(File::open(path)?)?.into_iter();
    rows.map(|row| Ok(row?.into_columns().into_iter().filter_map(cell).collect())).collect()
}
