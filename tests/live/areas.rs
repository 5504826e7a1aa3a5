//! Which selects the grid serves, and areas under row rules.

use worldkeep_client::{Area, Data, Focus, Query};

use crate::stage::{Expected, Stage};
use crate::town::{Avatar, CELL, Class, Edit, Hero, Purse, Tile, hero, identity, stand};

const OWN: &str = "(SELECT id FROM avatar WHERE identity = :sender)";

fn has_had_datagrams(stage: &Stage, player: usize) -> bool {
    stage.players[player].sent.iter().any(|(_, reliable)| !reliable)
}

fn around_me(components: &[&str]) -> Query {
    let focus = Focus::Sender { table: "avatar".into(), column: "identity".into() };
    let components = components.iter().map(|&name| name.into()).collect();
    Query::Area(Area {
        table: "hero".into(),
        components,
        focus,
        enter_radius: 20.0,
        leave_radius: 24.0,
    })
}

#[test]
fn whole_rows_in_a_region_are_an_area_and_other_forms_are_exact() {
    let near = format!("near(h, 20, {OWN})");
    let forms = [
        ("* FROM hero h", "within(h, 20, 0, 0)", Some("within(h, {}, 0, 0)")),
        ("* FROM hero h", "in_box(h, -20, -1, 20, 1)", Some("in_box(h, -32, -13, 32, 13)")),
        ("* FROM hero h", "near(h, 20, 0)", Some("near(h, 8 + {}, 0)")),
        (
            "* FROM hero h LEFT JOIN purse p ON p.id = h.id LEFT JOIN avatar a ON a.id = h.id",
            &near,
            Some("near(h, 8 + {}, 0)"),
        ),
        ("* FROM hero h JOIN purse p ON h.id = p.id", &near, Some("near(h, 8 + {}, 0)")),
        ("id, x FROM hero h", &near, None),
        ("* FROM hero h", "near(h, 20, 0) AND gold = 0", None),
        ("* FROM hero h", "within(h, 5000, 0, 0)", None),
        ("* FROM hero h", "in_box(h, 5, 5, 4, 4)", None),
        ("* FROM hero h JOIN purse p ON p.coins = h.id", &near, None),
    ];
    let mut stage = Stage::new(&[]);
    let mut rng = fastrand::Rng::with_seed(0);
    for (rows, region, edge) in forms {
        let (player, sql) = (stage.connect(0), format!("SELECT {rows} WHERE {region}"));
        let edge = edge.map(|edge| edge.replace("{}", &(20.0 + 2.2 * CELL).to_string()));
        let expected = match edge {
            Some(edge) => Expected::Between(sql.clone(), format!("SELECT {rows} WHERE {edge}")),
            None => Expected::Exactly(sql.clone()),
        };
        stage.subscribe(player, Query::sql(sql), expected);
    }
    stage.step();
    assert!(stage.players.iter().all(|p| p.session.view(p.expected[0].0).unwrap().is_ready()));
    for round in 0..4 {
        stage.edit(stand(0, round as f32, 0.0));
        for id in 1..300 {
            stage.edit(stand(id, rng.i32(-60..60) as f32, rng.i32(-60..60) as f32));
            stage.edit((id % 2 == 0).then_some(Edit::Purse(Purse { id, coins: id })));
        }
        stage.settle();
    }
    for (player, (_, region, edge)) in forms.iter().enumerate() {
        assert_eq!(has_had_datagrams(&stage, player), edge.is_some(), "{region}");
    }
}

#[test]
fn rules_on_the_grid_and_on_a_component_hold_in_an_area() {
    let mut stage = Stage::new(&[("hero", "class <> 'Ghost'"), ("purse", &format!("id = {OWN}"))]);
    let [player, owner] = [1, 1].map(|number| stage.connect(number));
    stage.players[owner].who.is_owner = true;
    let views =
        [player, owner].map(|at| stage.players[at].session.subscribe(around_me(&["purse"])));
    let seen = |stage: &Stage, at: usize| {
        let view = stage.view(at, views[at]);
        let mut heroes: Vec<_> = view
            .rows::<Hero>("hero")
            .unwrap()
            .iter()
            .map(|hero| (hero.id, hero.x as i32))
            .collect();
        heroes.sort_unstable();
        (heroes, view.rows::<Purse>("purse").unwrap().len())
    };
    stage.edit([1, 2].map(|id| Edit::Purse(Purse { id, coins: 5 })));
    stage.play([stand(1, 0.0, 0.0), stand(2, 5.0, 0.0), stand(3, 90.0, 0.0)].concat());
    stage.play(stand(2, 6.0, 0.0));
    assert_eq!(seen(&stage, player), (vec![(1, 0), (2, 6)], 1));
    stage.play([Edit::Hero(Hero { class: Class::Ghost, x: 7.0, ..hero(2) })]);
    stage.settle();
    assert_eq!(seen(&stage, player), (vec![(1, 0)], 1));
    assert_eq!(seen(&stage, owner), (vec![(1, 0), (2, 7)], 2));
    assert!(!has_had_datagrams(&stage, player) && has_had_datagrams(&stage, owner));
}

#[test]
fn a_hidden_entity_cannot_be_followed() {
    let mut stage = Stage::new(&[("avatar", "id < 5"), ("tile", "number <> 0")]);
    stage.connect(1);
    let own =
        [around_me(&[]), Query::sql(format!("SELECT * FROM hero h WHERE near(h, 20, {OWN})"))];
    let views = own.map(|query| stage.players[0].session.subscribe(query));
    stage.play([stand(1, 0.0, 0.0), stand(7, 1.0, 0.0)].concat());
    stage.play(stand(1, 2.0, 0.0));
    assert!(views.map(|view| stage.view(0, view).len()) == [2, 2] && has_had_datagrams(&stage, 0));
    stage.play([Edit::Avatar(Avatar { id: 7, identity: identity(1) })]);
    assert_eq!(views.map(|view| stage.view(0, view).len()), [0, 0]);

    let views = [0u32, 1].map(|number| {
        let (table, focus) = ("tile".into(), Focus::Entity((3u8, number).to_bytes()));
        let area =
            Area { table, components: Vec::new(), focus, enter_radius: 5.0, leave_radius: 5.0 };
        stage.players[0].session.subscribe(Query::Area(area))
    });
    let tile = |number, x| Edit::Tile(Tile { map: 3, number, x, y: 0.0 });
    stage.play([tile(0, 0.0), tile(1, 1.0), tile(2, 2.0), tile(3, 9.0)]);
    assert_eq!(
        views.map(|view| stage.results::<(u8, u32)>(0, view)),
        [vec![], vec![(3, 1), (3, 2)]]
    );
    stage.play([tile(1, 8.0)]);
    assert_eq!(stage.results::<(u8, u32)>(0, views[1]), [(3, 1), (3, 3)]);
}
