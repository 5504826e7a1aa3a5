//! Trading. A bot stops for anyone's trade, offers one item, and accepts any offer at all.

use frontier::{Look, Position, Stack, TRADE_REACH, Trade};
use load_bot::{Error, Turn};
use worldkeep_client::{CallId, Entity};

use crate::bot::{Bot, Effect, NAME_SUFFIX, TURNS_PER_S};

/// How long it waits in a trade of its own, and in another's, who may be a person.
const OWN_PATIENCE_S: u32 = 5;
const PATIENCE_S: u32 = 60;

impl Bot {
    /// Proposes a trade to a bot close by, or strolls on to find one.
    pub(crate) fn seek_trade(&mut self, turn: &mut Turn<'_>) -> bool {
        let partner = |other: Entity<'_>| {
            let position: Position = other.row("position").ok()??;
            let is_close = self.at.distance(position.place()) < TRADE_REACH / 2.0;
            (is_close && position.entity != self.entity).then_some(())?;
            let look: Look = other.row("look").ok()??;
            look.name.ends_with(NAME_SUFFIX).then_some(position.entity)
        };
        let Some(partner) = self.senses.players.entities(turn).find_map(partner) else {
            self.stroll(turn);
            return true;
        };
        self.call("trade", "propose_trade", (partner,), Effect::None);
        self.wait(0.5);
        false
    }

    /// Takes its next part in a trade, if it is in one. `turns` have passed since the last look.
    pub(crate) fn mind_trade(
        &mut self,
        turn: &mut Turn<'_>,
        turns: u32,
    ) -> Result<Option<CallId>, Error> {
        let Some(trade) = self.senses.trade.rows::<Trade>(turn).next() else {
            self.trade_turns = 0;
            return Ok(None);
        };
        self.trade_turns += turns;
        let (own, other, patience_s) = match trade.proposer_side.player == self.entity {
            true => (trade.proposer_side, trade.partner_side, OWN_PATIENCE_S),
            false => (trade.partner_side, trade.proposer_side, PATIENCE_S),
        };
        let spare = self.senses.pack(turn).pop().map(|stack| Stack { count: 1, ..stack });
        let call = match spare.filter(|_| self.trade_turns <= patience_s * TURNS_PER_S) {
            None => turn.act("trade", "cancel_trade", &(trade.id,)),
            Some(spare) if own.offer.is_empty() => {
                turn.act("trade", "set_offer", &(trade.id, vec![spare]))
            }
            Some(_) if own.has_accepted || other.offer.is_empty() => return Ok(None),
            Some(_) => turn.act("trade", "accept_trade", &(trade.id, trade.revision)),
        };
        call.map(Some)
    }
}
