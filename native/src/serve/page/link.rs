//! A WebSocket with a heartbeat, so that each end notices when the network drops without a word.

use std::time::{Duration, Instant};

use axum::extract::ws::{Message, WebSocket};
use tokio::time::{Interval, MissedTickBehavior, interval, timeout};

/// The page gives up after four of these.
const HEARTBEAT: Duration = Duration::from_secs(3);
/// A page that answers no ping for this long has gone, and its seat is freed.
const LONGEST_SILENCE: Duration = Duration::from_secs(15);
/// A message may carry a snapshot.
const LONGEST_SEND: Duration = Duration::from_secs(60);

pub(super) struct Link {
    socket: WebSocket,
    beats: Interval,
    last_heard: Instant,
}

/// Each function returns `None` once the page has gone.
impl Link {
    pub fn new(socket: WebSocket) -> Self {
        let mut beats = interval(HEARTBEAT);
        beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Self { socket, beats, last_heard: Instant::now() }
    }

    pub async fn send(&mut self, message: Message) -> Option<()> {
        timeout(LONGEST_SEND, self.socket.send(message)).await.ok()?.ok()
    }

    pub async fn receive(&mut self) -> Option<Message> {
        loop {
            tokio::select! {
                biased;
                message = self.socket.recv() => {
                    self.last_heard = Instant::now();
                    if let message @ (Message::Text(_) | Message::Binary(_)) = message?.ok()? {
                        return Some(message);
                    }
                }
                _ = self.beats.tick() => {
                    (self.last_heard.elapsed() < LONGEST_SILENCE).then_some(())?;
                    self.beat().await?;
                }
            }
        }
    }

    /// Keeps the heartbeat going until the work is done. It reads nothing meanwhile, so nobody can flood the engine.
    pub async fn during<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                done = &mut work => return Some(done),
                _ = self.beats.tick() => self.beat().await?,
            }
        }
    }

    /// A browser answers a ping but hides it from the page, which gets an empty text too.
    async fn beat(&mut self) -> Option<()> {
        self.send(Message::Ping(Default::default())).await?;
        self.send(Message::Text(Default::default())).await
    }
}
