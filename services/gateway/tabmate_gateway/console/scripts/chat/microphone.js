// Click to record, click again to ask what was said.

import { byId, element, showStatus } from "../parts/dom.js";
import { ask } from "./conversation.js";
import { post } from "./session.js";

const [button, hint] = ["record", "hint"].map(byId);

export function startMicrophone() {
  button.onclick = listen;
}

async function listen() {
  button.onclick = null;
  try {
    const recording = await record();
    if (recording) await transcribe(recording);
    else showStatus(hint);
  } catch (error) {
    showStatus(hint, error);
  }
  button.onclick = listen;
}

/** If this fails, the recording is kept for another try. */
async function transcribe(recording) {
  showStatus(hint, "Transcribing…");
  try {
    const { text } = await post("transcriptions", { file: await base64(recording) });
    if (text.trim()) ask(text);
    else showStatus(hint, "No speech was heard.");
  } catch (error) {
    showStatus(hint, error);
    hint.append(element("button", { onclick: () => transcribe(recording) }, "Retry the recording"));
  }
}

/** Null if it was discarded. */
async function record() {
  if (!navigator.mediaDevices) throw new Error("A browser allows the microphone only on localhost or over HTTPS.");
  const stream = await navigator.mediaDevices.getUserMedia({ audio: true }).catch((error) => {
    if (error.name === "NotFoundError") throw new Error("There is no microphone.");
    throw new Error("The browser did not allow the microphone.");
  });
  const recorder = new MediaRecorder(stream);
  try {
    return await new Promise((resolve) => {
      recorder.ondataavailable = ({ data }) => resolve(data);
      recorder.start();
      button.onclick = () => recorder.stop();
      document.onkeydown = ({ key }) => void (key === "Escape" && resolve(null));
      button.ariaPressed = true;
      showStatus(hint, "Listening. Click again to send, or press Esc to discard.");
    });
  } finally {
    for (const track of stream.getTracks()) track.stop();
    button.onclick = document.onkeydown = null;
    button.ariaPressed = false;
  }
}

function base64(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.slice(reader.result.lastIndexOf(",") + 1));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}
