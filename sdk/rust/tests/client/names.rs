//! Generated code with awkward names still speaks of everything by the world's.

use std::time::Instant;

use worldkeep_client::Data;
use worldkeep_schema::{Reader, json};

use crate::generated::{awkward, empty};

#[test]
fn values_keep_the_world_s_names_and_order() {
    use awkward::*;
    let describe = |value: VecA| {
        assert_eq!(VecA::from_bytes(&value.to_bytes()), Ok(value));
        json::decode(&VecA::data_type(), &mut Reader::new(&value.to_bytes())).unwrap()
    };
    let first = describe(VecA::Self__ { out: 1, reader: 2, tag: 3 });
    assert_eq!(first, serde_json::json!({ "self": { "out": 1, "reader": 2, "tag": 3 } }));
    let third = describe(VecA::__ { _1: 1, _0: 2, 名_: 3 });
    assert_eq!(third, serde_json::json!({ "_": { "1": 1, "0": 2, "名": 3 } }));
    assert_eq!(describe(VecA::_9), "9");
    assert!(VecA::from_bytes(&[4, 0]).is_err());
    assert_eq!([Self_::TABLE, Game_::TABLE, Result_::TABLE], ["self", "game", "result"]);

    let game = Replica::new(Instant::now(), "w", None, 0);
    assert_eq!((game.db().self_().len(), game.db().self_().len_().find(VecA::_9)), (0, None));
    assert_eq!(empty::Replica::new(Instant::now(), "w", None, 0).identity(), None);
}
