//! Pages of a list. A token names the last item of its page, so items that come and go shift nothing.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jiff::Timestamp;
use sparkgate_core::name::Name;
use sparkgate_proto::Problem;

use super::problems::within;
use crate::history::Position;

const DEFAULT_SIZE: i64 = 100;
const MAX_SIZE: i64 = 1000;

pub struct Page<T> {
    pub size: usize,
    /// The position of the previous page's last item.
    pub after: Option<T>,
}

impl Page<Name> {
    pub fn by_name(size: Option<i64>, token: Option<String>) -> Result<Self, Problem> {
        Self::new(size, token, |text| text.split_once('/').map(|(namespace, name)| Name::new(namespace, name)))
    }
}

impl Page<Timestamp> {
    pub fn by_time(size: Option<i64>, token: Option<String>) -> Result<Self, Problem> {
        Self::new(size, token, |text| text.parse().ok())
    }
}

impl Page<Position> {
    pub fn by_position(size: Option<i64>, token: Option<String>) -> Result<Self, Problem> {
        Self::new(size, token, |text| {
            let (time, id) = text.split_once(' ')?;
            Some(Position { accepted_at: time.parse().ok()?, id: id.into() })
        })
    }
}

impl Page<(String, String)> {
    /// By namespace and job.
    pub fn by_job(size: Option<i64>, token: Option<String>) -> Result<Self, Problem> {
        Self::new(size, token, |text| text.split_once('/').map(|(namespace, job)| (namespace.into(), job.into())))
    }
}

impl<T> Page<T> {
    fn new(size: Option<i64>, token: Option<String>, position: impl Fn(&str) -> Option<T>) -> Result<Self, Problem> {
        let size =
            within("pageSize", size, 0..=i64::MAX)?.filter(|size| *size > 0).unwrap_or(DEFAULT_SIZE).min(MAX_SIZE);
        let read = |token: String| position(str::from_utf8(&BASE64_URL_SAFE_NO_PAD.decode(token).ok()?).ok()?);
        let unknown = || Problem::invalid("pageToken", "the pageToken is not one that this call gave out");
        let after = token.filter(|token| !token.is_empty()).map(|token| read(token).ok_or_else(unknown)).transpose()?;
        Ok(Self { size: size as usize, after })
    }

    /// This page of the items that follow `after`, and the next page's token.
    pub fn cut<I>(
        &self,
        items: impl IntoIterator<Item = I>,
        position: impl Fn(&I) -> String,
    ) -> (Vec<I>, Option<String>) {
        let mut items = items.into_iter();
        let page: Vec<I> = items.by_ref().take(self.size).collect();
        let token = items.next().and(page.last()).map(|last| BASE64_URL_SAFE_NO_PAD.encode(position(last)));
        (page, token)
    }
}
