// The server's endpoints and the page's own addresses. A "source" names something to look at:
// "page:ID" for a page of the archive, "upload:NUMBER:PAGE" for a scan that was dropped in.

const encode = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value));

export const link = (view, values = {}) => `#${view}?${encode(values)}`;

export const pageSource = (id) => `page:${id}`;

export const imageUrl = (source, size) => `api/image?${encode({ source, size })}`;

/** Calls an endpoint. A failure is thrown with the server's own words. */
export async function call(endpoint, values = {}, options = {}) {
  const response = await fetch(`api/${endpoint}?${encode(values)}`, options).catch(() => {
    throw new Error("The server does not answer. Start `ductus serve` again and open its new link.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}
