//! Who may sign in, what each role may do and see, and the end of a token.

use pgwire::messages::simplequery::Query;
use serde_json::json;
use worldkeep::server::Issuer;

use crate::issuer::{LocalIssuer, Signer, changed, now_s};
use crate::keep::{ENDLESS, lines, refused};
use crate::players::assert_mentions;
use crate::raw::Raw;
use crate::realm::Realm;

#[test]
fn each_role_may_do_what_it_may_over_http() {
    const OK: &str = "";
    let realm = Realm::keep(|_| ());
    let made = ["admin", "read-only", "service"].map(|role| realm.token(role));
    let tokens = [&[realm.server.owner_token()][..], &made, &[realm.guest()]].concat();
    for (text, codes) in [
        ("SELECT * FROM chest", [OK; 5]),
        ("SELECT * FROM pg_tables", [OK; 5]),
        ("SELECT * FROM ally", [OK, OK, OK, OK, "42P01"]),
        ("SELECT * FROM commit_log", [OK, OK, OK, "42P01", "42P01"]),
        ("SELECT * FROM public.commit_log", [OK, OK, OK, "42P01", "42P01"]),
        ("SET worldkeep.at = 1", [OK, OK, OK, "42501", "42501"]),
        ("INSERT INTO sample (tiny) VALUES (1)", [OK, "42501", "42501", "42501", "42501"]),
        ("UPDATE sample SET tiny = 2", [OK, "42501", "42501", "42501", "42501"]),
        ("DELETE FROM sample", [OK, "42501", "42501", "42501", "42501"]),
    ] {
        for (role, (token, code)) in tokens.iter().zip(codes).enumerate() {
            let mut client = realm.sign_in("keep", token).unwrap();
            for result in [client.batch_execute(text), client.execute(text, &[]).map(drop)] {
                let given = result.as_ref().err().map_or(OK, |error| error.code().unwrap().code());
                assert_eq!(given, code, "role {role}: {text}");
            }
        }
    }
}

#[test]
fn a_player_gets_the_rows_that_the_rules_admit() {
    let realm = Realm::keep(|_| ());
    let tokens = [(); 3].map(|()| realm.guest());
    let [ada, bo, cy] = tokens.each_ref().map(|token| realm.identity(token));
    let mut owner = realm.owner("keep");
    for (who, label) in [(&ada, "a"), (&bo, "b"), (&cy, "c")] {
        let insert = "INSERT INTO chest (owner, label, spot.x, spot.y) VALUES ($1, $2, 0, 0)";
        owner.execute(insert, &[who, &label]).unwrap();
    }
    owner.execute("INSERT INTO ally VALUES ($1, $2)", &[&ada, &bo]).unwrap();
    let text = "SELECT label FROM chest ORDER BY label";
    for (token, wanted) in tokens.iter().zip([&["a", "b"][..], &["b"], &["c"]]) {
        let mut client = realm.sign_in("keep", token).unwrap();
        assert_eq!(lines(&mut client, text), wanted);
        let rows = client.query(text, &[]).unwrap();
        assert_eq!(rows.iter().map(|row| row.get(0)).collect::<Vec<&str>>(), wanted);
        let over_http = realm.send("POST /v1/worlds/keep/sql", token, text).ok();
        assert_eq!(over_http["rows"], json!(wanted.chunks(1).collect::<Vec<_>>()));
        assert_eq!(lines(&mut client, "SELECT count(*) FROM chest WHERE owner = :sender"), ["1"]);
    }
    assert_eq!(lines(&mut owner, text), ["a", "b", "c"]);
}

#[test]
fn only_a_good_token_learns_whether_a_world_exists() {
    let realm = Realm::keep(|_| ());
    for world in ["keep", "nowhere"] {
        refused(realm.sign_in(world, "hunter2"), "28P01", "not one that this server issued");
    }
    refused(realm.sign_in("nowhere", &realm.guest()), "3D000", "no world `nowhere`");
    let mut early = Raw::open(realm.postgres());
    let answers = early.start_up("bank").send(Query::new("SELECT 1".into())).answers();
    assert!(answers.starts_with("RE[") && answers.contains("expected a password"), "{answers}");
}

#[test]
fn revoking_and_banning_end_idle_and_busy_connections() {
    let realm = Realm::large(|_| ());
    let (admin, guest) = (realm.token("admin"), realm.guest());
    let [mut busy, mut idle] =
        [&admin, &guest].map(|it| Raw::sign_in(realm.postgres(), "bank", it));
    busy.send(Query::new(ENDLESS.into()));
    realm.as_owner(&format!("DELETE /v1/tokens/{}", realm.identity(&admin)), json!(null)).ok();
    assert_mentions(busy.answers(), "FATAL C28P01 Mthe token has been revoked");
    let ban = json!({ "target": realm.identity(&guest), "reason": "botting" });
    realm.as_owner("POST /v1/bans", ban).ok();
    assert_mentions(idle.answers(), "FATAL C28000 Mthis identity is banned: botting");
    refused(realm.sign_in("bank", &guest), "28000", "botting");
}

#[test]
fn a_long_oidc_token_signs_in_until_it_expires() {
    let key = Signer::new("ES256", "k");
    let issuer = LocalIssuer::new(&[&key]);
    let trusted = Issuer { url: issuer.url.clone(), audiences: vec!["game".into()] };
    let realm = Realm::keep(|config| config.access.issuers = vec![trusted]);
    let token = |changes| key.token(&changed(issuer.claims("ada"), &changes));
    let long = token(json!({ "groups": "g".repeat(11_000) }));
    let mut client = realm.sign_in("keep", &long).unwrap();
    let wanted = format!("player|{}", realm.identity(&long));
    assert_eq!(lines(&mut client, "SELECT current_user, :sender"), [wanted]);
    let mut brief = Raw::sign_in(realm.postgres(), "keep", &token(json!({ "exp": now_s() + 4.0 })));
    assert_mentions(brief.answers(), "expired");
}
