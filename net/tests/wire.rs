//! The bytes of `docs/protocol.md`.

use worldkeep_net::wire::{
    ANNOUNCEMENT_BYTES_MAX, Ack, Area, BLOCK_ENTITIES_MAX, Block, CallId, DatagramHead, Focus,
    Handle, Lane, LaneKind, Notice, Query, Reply, Request, Resume, Section, ViewId, put_block,
    put_view,
};
use worldkeep_schema::{Identity, Reader, Timestamp, TxnId};

/// SplitMix64.
struct Draws(u64);

impl Draws {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    fn below(&mut self, bound: usize) -> usize {
        self.next() as usize % bound
    }
}

fn bytes(hex: &str) -> Vec<u8> {
    let digits = hex.replace(' ', "");
    let byte = |at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap();
    (0..digits.len()).step_by(2).map(byte).collect()
}

fn encoded(encode: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut out = Vec::new();
    encode(&mut out);
    out
}

fn requests() -> Vec<(Request<'static>, &'static str)> {
    let area = |focus| {
        let (table, components) = ("p".into(), vec!["c".into()]);
        let area = Area { table, components, focus, enter_radius: 1.0, leave_radius: 2.0 };
        Request::Subscribe(ViewId(7), Query::Area(area).into())
    };
    let resume = Some(Resume { key: &[8], first: 300, count: 3, sent_after: Timestamp(9) });
    vec![
        (Request::Hello { version: 1, world: "w", token: "tk", resume: None }, "01 01 0177 02746b"),
        (
            Request::Hello { version: 1, world: "w", token: "tk", resume },
            "0a 01 0177 02746b 0108 ac02 03 0900000000000000",
        ),
        (Request::Ping(5), "09 05"),
        (
            Request::Call { reducer: 1, args: &[], reply: Reply::WithUpdate, has_receipt: true },
            "07 01 00",
        ),
        (
            Request::Call { reducer: 1, args: &[], reply: Reply::AtOnce, has_receipt: true },
            "08 01 00",
        ),
        (Request::Declare { name: "go", signature: "[]" }, "02 02676f 025b5d"),
        (
            Request::Call {
                reducer: 300,
                args: &[9],
                reply: Reply::WithUpdate,
                has_receipt: false,
            },
            "03 ac02 0109",
        ),
        (
            Request::Call { reducer: 0, args: &[], reply: Reply::AtOnce, has_receipt: false },
            "04 00 00",
        ),
        (Request::Subscribe(ViewId(7), Query::Table("t".into()).into()), "05 07 01 0174"),
        (
            area(Focus::Point { space: 5, x: 0.5, y: -2.0 }),
            "05 07 02 0170 01 0163 0000803f 00000040 01 0500000000000000 0000003f 000000c0",
        ),
        (area(Focus::Entity(vec![4, 0])), "05 07 02 0170 01 0163 0000803f 00000040 02 020400"),
        (
            area(Focus::Sender { table: "a".into(), column: "i".into() }),
            "05 07 02 0170 01 0163 0000803f 00000040 03 0161 0169",
        ),
        (
            Request::Subscribe(ViewId(7), Query::sql_with("q", &[&5]).into()),
            "05 07 03 0171 01 0135",
        ),
        (Request::Unsubscribe(ViewId(7)), "06 07"),
    ]
}

fn notices() -> Vec<(Notice<'static>, &'static str)> {
    let identity = Identity(std::array::from_fn(|at| at as u8));
    vec![
        (
            Notice::Welcome {
                version: 1,
                identity,
                token: "tk",
                tick_ms: 50,
                time: Timestamp(9),
                key: &[8],
            },
            "01 01 02746b 000102030405060708090a0b0c0d0e0f 32 0900000000000000 0108",
        ),
        (Notice::Committed(CallId(1), TxnId(u64::MAX)), "02 01 ffffffffffffffffff01"),
        (Notice::Failed(CallId(2), "no"), "03 02 026e6f"),
        (Notice::Update { tick: 128, txn: TxnId(9) }, "04 8001 09"),
        (Notice::Opened(ViewId(7), "[]"), "05 07 025b5d"),
        (Notice::Refused(ViewId(7), "no"), "06 07 026e6f"),
        (Notice::In(ViewId(7)), "07 07"),
        (Notice::Put(Handle(3), &[1, 42, 0]), "08 03 03 012a00"),
        (Notice::Patch { handle: Handle(3), table: 1, changes: &[2, 42] }, "09 03 01 02 022a"),
        (Notice::Drop(Handle(3)), "0a 03"),
        (Notice::Event(&[42]), "0b 012a"),
        (Notice::EventsMissed(5), "0c 05"),
        (Notice::Ready, "0d"),
        (Notice::Columns("{}"), "0e 027b7d"),
        (Notice::Receipts(TxnId(9), &[1, 2, 0]), "0f 09 03 010200"),
        (Notice::Pong(5, Timestamp(9)), "10 05 0900000000000000"),
        (Notice::Rejected("no"), "11 026e6f"),
        (Notice::Announcement { text: "hi", restart_in_ms: None }, "12 04 026869 00"),
        (Notice::Announcement { text: "", restart_in_ms: Some(0) }, "12 02 00 01"),
        (Notice::Announcement { text: "", restart_in_ms: Some(u32::MAX) }, "12 06 00 8080808010"),
        (Notice::Unknown(255, &[1, 2]), "ff 02 0102"),
    ]
}

const DATAGRAM: &str = "09 64 03  00 07 01  03 05 14 02 24 01 03 a801 0e 00  01 01 08 03";

#[test]
fn each_request_has_its_documented_bytes_and_no_part_of_them_decodes() {
    for (request, hex) in requests() {
        let golden = bytes(hex);
        assert_eq!(encoded(|out| request.encode(out)), golden);
        let mut reader = Reader::new(&golden);
        assert_eq!((Request::decode(&mut reader), reader.rest()), (Ok(request), &[][..]));
        assert!(
            (0..golden.len()).all(|n| Request::decode(&mut Reader::new(&golden[..n])).is_err())
        );
    }
}

#[test]
fn each_notice_has_its_documented_bytes_and_no_part_of_them_decodes() {
    for (notice, hex) in notices() {
        let golden = bytes(hex);
        assert_eq!(encoded(|out| notice.encode(out)), golden);
        let mut reader = Reader::new(&golden);
        assert_eq!((Notice::decode(&mut reader), reader.rest()), (Ok(notice), &[][..]));
        assert!((0..golden.len()).all(|n| Notice::decode(&mut Reader::new(&golden[..n])).is_err()));
    }
}

#[test]
fn fields_that_a_later_server_adds_to_an_announcement_are_skipped() {
    let message = bytes("12 06 026869 06 aabb  0d");
    let mut reader = Reader::new(&message);
    let known = Notice::Announcement { text: "hi", restart_in_ms: Some(5) };
    assert_eq!(Notice::decode(&mut reader), Ok(known));
    assert_eq!(Notice::decode(&mut reader), Ok(Notice::Ready));
}

#[test]
fn an_announcement_is_cut_between_characters_and_one_past_a_limit_does_not_decode() {
    let long = "€".repeat(ANNOUNCEMENT_BYTES_MAX);
    let message =
        encoded(|out| Notice::Announcement { text: &long, restart_in_ms: None }.encode(out));
    let cut = Notice::Announcement { text: &long[..4095], restart_in_ms: None };
    assert_eq!(Notice::decode(&mut Reader::new(&message)), Ok(cut));

    let too_long = [bytes("12 8420 8120"), vec![b'a'; 4097], vec![0]].concat();
    let errors = [too_long, bytes("12 06 00 8180808010")]
        .map(|message| Notice::decode(&mut Reader::new(&message)).unwrap_err().to_string());
    assert!(errors[0].contains("length of an announcement"), "{errors:?}");
    assert!(errors[1].contains("time until a restart"), "{errors:?}");
}

#[test]
fn a_datagram_and_its_acknowledgement_have_their_documented_bytes() {
    let head = DatagramHead { sequence: 9, tick: 100, needs_tick: 97 };
    let datagram = encoded(|out| {
        head.encode(out);
        put_view(out, ViewId(7), 1);
        put_block(out, 0b101, [&[10, 11, 12][..], &[-1, 4, 5], &[7, 7, 7]].into_iter());
        put_block(out, 0b1, [&[4][..], &[-2]].into_iter());
    });
    assert_eq!(datagram, bytes(DATAGRAM));
    let mut reader = Reader::new(&datagram);
    assert_eq!(DatagramHead::decode(&mut reader), Ok(head));
    assert_eq!(Block::default().read(&mut reader), Ok(Section::View(ViewId(7), 1)));

    let mut ack = Ack::default();
    [1, 2, 3, 4, 5, 6, 8, 9].into_iter().for_each(|sequence| ack.add(sequence));
    assert_eq!(encoded(|out| ack.encode(out)), bytes("09 04"));
    assert_eq!(Ack::decode(&bytes("09 04")), Ok(ack));
}

#[test]
fn blocks_of_every_size_and_spread_come_back_as_they_went() {
    let mut block = Block::default();
    for seed in 0..2000 {
        let mut draws = Draws(seed);
        let (len, mask) = (1 + draws.below(BLOCK_ENTITIES_MAX), draws.next() >> draws.below(64));
        let mut column = |_| -> Vec<i32> {
            let (base, shift) = (draws.next() as i32, 32 + draws.below(33) as u32);
            (0..len).map(|_| base.wrapping_add(draws.next().unbounded_shr(shift) as i32)).collect()
        };
        let columns: Vec<_> = (0..=mask.count_ones()).map(&mut column).collect();
        let sent = encoded(|out| put_block(out, mask, columns.iter().map(Vec::as_slice)));
        let mut reader = Reader::new(&sent);
        assert_eq!((block.read(&mut reader), reader.rest()), (Ok(Section::Block), &[][..]));
        let handles = block.handles().map(|handle| handle.0 as i32);
        assert!(handles.eq(columns[0].iter().copied()), "seed {seed}");
        let lanes = (0..64).filter(|lane| mask >> lane & 1 == 1);
        assert!(block.lanes().eq(lanes.zip(columns[1..].iter().map(Vec::as_slice))), "seed {seed}");
    }
}

#[test]
fn an_acknowledgement_covers_exactly_what_arrived_among_the_last_64() {
    for seed in 0..200 {
        let (mut draws, mut ack, mut arrived) = (Draws(seed), Ack::default(), vec![0]);
        for _ in 0..60 {
            let gap_max = [1, 3, 80][draws.below(3)];
            let newest = ack.newest + 1 + draws.below(gap_max) as u64;
            arrived.push(newest);
            ack.add(newest);
            ack.add(newest - 1);
            for sequence in newest.saturating_sub(70).max(1)..newest + 3 {
                let expected = arrived.contains(&sequence) && newest - sequence < 64;
                assert_eq!(ack.covers(sequence), expected, "seed {seed}");
            }
        }
    }
}

#[test]
fn each_kind_of_lane_maps_values_to_steps_and_back() {
    let quarter = LaneKind::Quantised(0.25);
    for (kind, value, step, back) in [
        (quarter, &1.1f32.to_le_bytes()[..], 4, &1f32.to_le_bytes()[..]),
        (quarter, &f32::NAN.to_le_bytes(), i32::MIN, &f32::NAN.to_le_bytes()),
        (quarter, &f32::INFINITY.to_le_bytes(), i32::MAX, &536_870_912f32.to_le_bytes()),
        (LaneKind::Signed, &[0xfe], -2, &[0xfe]),
        (LaneKind::Signed, &[0, 0x80], -32_768, &[0, 0x80]),
        (LaneKind::Flag, &[1], 1, &[1]),
        (LaneKind::Bits, &[0xfe], 254, &[0xfe]),
        (LaneKind::Bits, &[0xff; 4], -1, &[0xff; 4]),
    ] {
        let lane = Lane { table: 0, leaf: 0, width: value.len(), kind };
        assert_eq!((lane.step(value), &lane.value(step)[..lane.width]), (step, back));
    }
}

#[test]
fn junk_never_panics_and_what_decodes_has_one_encoding() {
    let samples = requests().into_iter().map(|r| r.1).chain(notices().into_iter().map(|n| n.1));
    let samples: Vec<_> = samples.chain([DATAGRAM, "09 04"]).map(bytes).collect();
    let mut block = Block::default();
    for seed in 0..200_000 {
        let mut draws = Draws(seed);
        let mut junk = samples[draws.below(samples.len())].clone();
        for _ in 0..=draws.below(3) {
            let (at, byte) = (draws.below(junk.len()), draws.next() as u8 >> draws.below(8));
            if draws.below(2) == 0 { junk[at] = byte } else { junk.insert(at, byte) }
        }
        if let Ok(request) = Request::decode(&mut Reader::new(&junk)) {
            assert!(junk.starts_with(&encoded(|out| request.encode(out))), "seed {seed}");
        }
        if let Ok(notice) = Notice::decode(&mut Reader::new(&junk)) {
            // Only the length before an announcement may count fields that were skipped.
            let from = if matches!(notice, Notice::Announcement { .. }) { 2 } else { 0 };
            let again = encoded(|out| notice.encode(out));
            assert!(junk[from..].starts_with(&again[from..]), "seed {seed}");
        }
        if let Ok(ack) = Ack::decode(&junk) {
            assert_eq!(junk, encoded(|out| ack.encode(out)), "seed {seed}");
        }
        let mut reader = Reader::new(&junk);
        _ = DatagramHead::decode(&mut reader);
        while let Ok(section) = block.read(&mut reader) {
            let is_square = || block.lanes().all(|lane| lane.1.len() == block.handles().len());
            assert!(section != Section::Block || is_square(), "seed {seed}");
        }
    }
}
