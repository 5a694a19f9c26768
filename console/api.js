// The manager's routes. The console only reads.

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// It is kept for this tab alone.
export function useToken(token) {
  sessionStorage.setItem("token", token);
}

export function queryOf(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value || value === 0);
  return given.length > 0 ? `?${new URLSearchParams(given)}` : "";
}

export async function getText(route, parameters = {}) {
  const token = sessionStorage.getItem("token");
  const reply = await fetch(`heddle/v1/${route}${queryOf(parameters)}`, {
    headers: token ? { Authorization: `Bearer ${token}` } : {},
  });
  const text = await reply.text();
  if (!reply.ok) {
    const isJson = reply.headers.get("Content-Type") === "application/json";
    throw new Refusal(reply.status, isJson ? JSON.parse(text).error : text);
  }
  return text;
}

export async function get(route, parameters) {
  return JSON.parse(await getText(route, parameters));
}

// For the part of a view that the reader may have no right to.
export async function orRefusal(answer) {
  try {
    return await answer;
  } catch (error) {
    if (error instanceof Refusal) {
      return error;
    }
    throw error;
  }
}
