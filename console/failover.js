// With HA, takes the reader to the same view at the manager that has become active.

const PATIENCE_MS = 1000;

let others = [];

export function noteManagers(origins = []) {
  others = origins.filter((origin) => origin.startsWith(location.protocol) && origin !== location.origin);
}

async function requireActive(origin) {
  const reply = await fetch(`${origin}/isActive`, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!reply.ok) {
    throw new Error(`${origin} is a standby`);
  }
  return origin;
}

function followActive() {
  Promise.any(others.map(requireActive)).then(
    (origin) => location.replace(`${origin}/${location.hash}`),
    () => {},
  );
}

// A manager that is frozen neither answers nor refuses.
export async function whileWatchingOthers(answer) {
  const watch = setInterval(followActive, PATIENCE_MS);
  try {
    return await answer;
  } catch (error) {
    followActive();
    throw error;
  } finally {
    clearInterval(watch);
  }
}
