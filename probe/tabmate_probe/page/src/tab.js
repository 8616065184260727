// What one page of a tab leaves for the next. Where storage is forbidden, it leaves nothing.

import { safely } from "./guard.js";

/** @type {(name: string, value: unknown) => void} */
export const keep = safely((name, value) => sessionStorage.setItem(`tabmate:${name}`, JSON.stringify(value)));

/** @type {(name: string) => any} */
export const recall = safely((name) => JSON.parse(sessionStorage.getItem(`tabmate:${name}`) ?? "null"));

/** @type {(name: string) => any} */
export const take = safely((name) => {
  const value = recall(name);
  sessionStorage.removeItem(`tabmate:${name}`);
  return value;
});
