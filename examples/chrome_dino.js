// Plays chrome://dino with an evolved controller. Paste the .js export of a `dino-chrome` model into that page's
// console, and then this file. It reads the game's state, and acts only by key events. `chromeDino.stop()` ends it.
globalThis.chromeDino?.stop();
globalThis.chromeDino = (() => {
  const UP = 38, DOWN = 40, ENTER = 13, KEYS = [UP, DOWN, null]; // for the outputs: jump, duck and run
  const INPUT_NAMES = "ahead,ahead_width,ahead_bottom,ahead_speed,height";
  const DINO_HEIGHT = 47, GROUND_Y = 93 + DINO_HEIGHT; // pixels; y is measured down from the top of the canvas

  const game = typeof Runner === "undefined" ? undefined : Runner.getInstance?.();
  const isGame = Array.isArray(game?.horizon?.obstacles) && typeof game.tRex?.jumping === "boolean"
    && [game.currentSpeed, game.tRex.xPos, game.tRex.yPos].every(Number.isFinite);
  if (!isGame) {
    throw new Error("This page is not the dino game that this script supports. Run the script in chrome://dino.");
  }
  const hasExpectedRules = game.tRex.config?.gravity === 0.6 && game.tRex.groundYPos + DINO_HEIGHT === GROUND_Y
    && game.config?.maxSpeed === 13;
  if (!hasExpectedRules) {
    throw new Error("This dino game has different rules from `dino-chrome`. If 'start slower' is on, turn it off.");
  }
  if (typeof Controller === "undefined") {
    throw new Error("Found no controller class. First paste the file from `evobot export dino-chrome controller.js`.");
  }
  if (String(Controller.INPUT_NAMES) !== INPUT_NAMES) {
    throw new Error("This controller is for another world. Export one that was trained in `dino-chrome`.");
  }

  const controller = new Controller();
  let heldKey = null;
  let frameRequestId;

  function dispatchKey(type, keyCode) {
    if (keyCode) document.dispatchEvent(new KeyboardEvent(type, { keyCode }));
  }

  /** Returns the `ahead` sensor's readings. `tRex.xPos` depends on the display's frame rate, so it is read too. */
  function readSensors() {
    const { tRex, currentSpeed } = game;
    const height = GROUND_Y - DINO_HEIGHT - tRex.yPos;
    const next = game.horizon.obstacles.find((obstacle) => obstacle.xPos + obstacle.width > tRex.xPos);
    if (!next) return [Infinity, 0, 0, currentSpeed, height];
    const bottom = GROUND_Y - next.yPos - next.typeConfig.height;
    return [next.xPos - tRex.xPos, next.width, bottom, currentSpeed + next.speedOffset, height];
  }

  /** Holds one key, or none. On the ground a held key repeats, as a keyboard's does. */
  function holdKey(key) {
    if (key !== heldKey) dispatchKey("keyup", heldKey);
    if (key !== heldKey || !game.tRex.jumping) dispatchKey("keydown", key);
    heldKey = key;
  }

  function runFrame() {
    frameRequestId = requestAnimationFrame(runFrame);
    if (game.playing) {
      const commands = controller.stepCm(readSensors());
      holdKey(KEYS[commands.indexOf(Math.max(...commands))]);
    } else if (game.crashed) {
      controller.reset(); // Enter starts another game
      heldKey = null;
    }
  }

  if (!game.playing) {
    dispatchKey("keydown", game.crashed ? ENTER : UP);
    dispatchKey("keyup", game.crashed ? ENTER : UP);
  }
  frameRequestId = requestAnimationFrame(runFrame);
  return {
    holdKey,
    stop() {
      cancelAnimationFrame(frameRequestId);
      if (game.playing) holdKey(null);
    },
  };
})();
