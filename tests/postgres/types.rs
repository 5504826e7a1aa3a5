//! Every type, as a parameter and as a result, in text and in binary.

use std::time::{Duration, UNIX_EPOCH};

use postgres::types::{ToSql, Type};

use crate::keep::{client_program, lines, refused};
use crate::process::Ended;
use crate::realm::Realm;

#[test]
fn each_column_has_a_type_that_holds_it_and_text_that_reads_back() {
    let realm = Realm::keep(|_| ());
    let mut client = realm.owner("keep");
    for (column, ty, text) in [
        ("flag", Type::BOOL, "t"),
        ("tiny", Type::INT2, "255"),
        ("short", Type::INT4, "65535"),
        ("word", Type::INT8, "4294967295"),
        ("long", Type::INT8, "-9223372036854775808"),
        ("wide", Type::NUMERIC, "18446744073709551615"),
        ("vast", Type::NUMERIC, &u128::MAX.to_string()),
        ("debt", Type::NUMERIC, &i128::MIN.to_string()),
        ("single", Type::FLOAT4, "0.1"),
        ("twice", Type::FLOAT8, "-Infinity"),
        ("note", Type::TEXT, ""),
        ("data", Type::BYTEA, r"\x00ff"),
        ("who", Type::TEXT, "0123456789abcdef0123456789abcdef"),
        ("moment", Type::TIMESTAMPTZ, "1969-12-31 23:59:50.25+00"),
        ("span", Type::INTERVAL, "-100:00:00.000001"),
        ("mood", Type::TEXT, "Angry"),
        ("path", Type::JSON, r#"[{"x":1.5,"y":-2.0}]"#),
    ] {
        client.batch_execute(&format!("INSERT INTO sample ({column}) VALUES ('{text}')")).unwrap();
        let select = format!("SELECT {column} FROM sample WHERE {column} IS NOT NULL");
        assert_eq!(client.prepare(&select).unwrap().columns()[0].type_(), &ty);
        assert_eq!(lines(&mut client, &select), [text]);
    }
    let sums = client.prepare("SELECT count(*), sum(word), avg(word), NULL FROM sample").unwrap();
    let types: Vec<_> = sums.columns().iter().map(|column| column.type_().name()).collect();
    assert_eq!(types, ["int8", "numeric", "float8", "text"]);
    assert_eq!(
        lines(
            &mut client,
            "SELECT 9223372036854775807::timestamp, (-62167219200000000)::timestamp"
        ),
        ["294247-01-10 04:00:54.775807+00|0001-01-01 00:00:00+00 BC"]
    );
}

#[test]
fn binary_parameters_come_back_as_they_went() {
    let realm = Realm::keep(|_| ());
    let mut client = realm.owner("keep");
    let moment = UNIX_EPOCH - Duration::from_micros(1);
    let sent = (true, 255i16, 65_535, i64::MIN, 0.1f32, 1e300, "a\0b", &b"\0\xff"[..], moment);
    let values: [&(dyn ToSql + Sync); 9] =
        [&sent.0, &sent.1, &sent.2, &sent.3, &sent.4, &sent.5, &sent.6, &sent.7, &sent.8];
    let names = "flag, tiny, short, long, single, twice, note, data, moment";
    let insert =
        format!("INSERT INTO sample ({names}) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)");
    assert_eq!(client.execute(&insert, &values).unwrap(), 1);
    let select = format!("SELECT {names}, word FROM sample WHERE word IS NOT DISTINCT FROM $1");
    let row = client.query_one(&select, &[&None::<i64>]).unwrap();
    let (a, b, c, d, e) = (row.get(0), row.get(1), row.get(2), row.get(3), row.get(4));
    assert_eq!((a, b, c, d, e, row.get(5), row.get(6), row.get(7), row.get(8)), sent);
    assert_eq!(row.get::<_, Option<i64>>(9), None);
    assert_eq!(lines(&mut client, "SELECT note, tiny FROM sample"), ["a\u{fffd}b|255"]);
    refused(client.execute("INSERT INTO sample (tiny) VALUES ($1)", &[&256i16]), "22000", "256");
}

#[test]
fn pythons_drivers_write_and_read_each_type() {
    let realm = Realm::keep(|_| ());
    let token = realm.server.owner_token();
    let mut python = client_program("/usr/bin/python3", realm.postgres(), "keep", &token);
    let ended = Ended::of(python.args(["-c", include_str!("drivers.py")]));
    assert_eq!(ended.stdout, "all agree\n", "{}", ended.stderr);
}
