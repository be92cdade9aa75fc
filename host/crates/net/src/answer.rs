//! Requests and responses as plain data, on their way to and from hyper.

use bytes::Bytes;
use garboard_effect::{Answer, Code, Result};
use http::header::{CONTENT_LENGTH, TRANSFER_ENCODING, USER_AGENT};
use http::{HeaderName, HeaderValue, Method, Request, Response};
use http_body_util::BodyExt;
use hyper::body::Body;

use crate::failure;

/// Reads up to `body_limit` bytes, or with none leaves the body unread.
pub(crate) async fn read<B>(response: Response<B>, body_limit: Option<usize>) -> Result<Answer>
where
    B: Body<Data = Bytes, Error: std::error::Error + 'static> + Unpin,
{
    let (head, mut stream) = response.into_parts();
    let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
    let headers = head.headers.iter().map(|(name, value)| (name.to_string(), text(value))).collect();
    let mut answer = Answer { status: head.status.as_u16(), headers, ..Answer::default() };
    let Some(limit) = body_limit else { return Ok(answer) };

    let too_large = || {
        Code::Limit.with(format!("the answer is larger than the limit of {limit} bytes; raise `limits: {{ output }}` if that is meant"))
    };
    if stream.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    while let Some(frame) = stream.frame().await {
        let frame = frame.map_err(|error| {
            Code::Unknown.with(format!("the answer was cut short: {}", failure::root_cause(&error)))
        })?;
        if let Some(data) = frame.data_ref() {
            if answer.body.len() + data.len() > limit {
                return Err(too_large());
            }
            answer.body.extend_from_slice(data);
        }
    }
    Ok(answer)
}

/// A request without its URI. The body's framing is ours: a caller who could set it could hide a
/// second request inside the first.
pub(crate) fn request<'a>(
    method: &str,
    headers: impl IntoIterator<Item = (&'a str, &'a [u8])>,
    body: Vec<u8>,
) -> Result<Request<Vec<u8>>> {
    let method = Method::from_bytes(method.to_ascii_uppercase().as_bytes())
        .ok()
        .filter(|method| method != Method::CONNECT)
        .ok_or_else(|| Code::Invalid.with(format!("{method:?} is not a method that can be sent")))?;
    let mut request = Request::new(body);
    for (name, value) in headers {
        let name = HeaderName::from_bytes(name.as_bytes())
            .map_err(|_| Code::Invalid.with("a header's name is empty, or holds a space or a separator"))?;
        if name == CONTENT_LENGTH || name == TRANSFER_ENCODING {
            return Err(Code::Invalid.with(format!("the header {name} follows from the body: leave it out")));
        }
        let mut value = HeaderValue::from_bytes(value).map_err(|_| {
            Code::Invalid.with(format!("the header {name} holds a line break or another control character"))
        })?;
        value.set_sensitive(true);
        request.headers_mut().try_append(name, value).map_err(|_| Code::Limit.with("too many headers"))?;
    }
    if request.body().is_empty() && [Method::POST, Method::PUT, Method::PATCH].contains(&method) {
        set_default(&mut request, CONTENT_LENGTH, HeaderValue::from(0))?;
    }
    let agent = HeaderValue::from_static(concat!("garboard/", env!("CARGO_PKG_VERSION")));
    set_default(&mut request, USER_AGENT, agent)?;
    *request.method_mut() = method;
    Ok(request)
}

/// Adds a header unless the caller has set it.
pub(crate) fn set_default<B>(request: &mut Request<B>, name: HeaderName, value: HeaderValue) -> Result<()> {
    let entry = request.headers_mut().try_entry(name).ok();
    let added = entry.and_then(|entry| entry.or_try_insert(value).ok());
    added.map(drop).ok_or_else(|| Code::Limit.with("too many headers"))
}
