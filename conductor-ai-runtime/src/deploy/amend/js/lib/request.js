// Builds the input of an HTTP task. It throws a message for the model if a value cannot be sent intact.
// The task encodes its URL once, so values go in as they are, and those that it would misread cannot.
const sendable = (name, value, misread) => {
  const text = asText(value);
  const found = text.match(misread);
  if (found) throw 'Invalid arguments: `' + name + '` cannot be sent in the URL, since it holds ' + JSON.stringify(found[0]) + '.';
  return text;
};
const httpRequest = ({ method, url, headers, query, hasBody, body }, args, protect) => {
  const left = new Map(Object.entries(args));
  const path = decodeURI(url).replace(/\{([^{}]+)\}/g, (_, name) => {
    left.delete(name);
    return sendable(name, args[name] ?? '', /[/\\?#;{}\p{Cc}]|%(?![\da-f]{2})|^\.{0,2}$/iu);
  });
  const pairs = [];
  for (const [name, value] of [...left].filter(([name]) => !hasBody || query.includes(name))) {
    left.delete(name);
    const key = sendable(name, name, /[&#+={}]/);
    pairs.push(...[value].flat().filter((item) => item !== null).map((item) => key + '=' + sendable(name, item, /[&#+{}]/)));
  }
  const uri = pairs.length ? path + (path.includes('?') ? '&' : '?') + pairs.join('&') : path;
  const header = (wanted) => Object.entries(headers).find(([name]) => name.toLowerCase() === wanted)?.[1];
  const others = Object.entries(headers).filter(([name]) => !['accept', 'content-type'].includes(name.toLowerCase()));
  return {
    uri,
    method,
    headers: Object.fromEntries(others),
    accept: header('accept')?.split(',') ?? 'application/json',
    contentType: header('content-type') ?? 'application/json',
    body: hasBody ? untag(body ? args[body] ?? null : Object.fromEntries(left), protect) : null,
  };
};
