// A vitest reporter that takes over before the first run, and has vitest run again for each request.
// Vite keeps the files that it has compiled. Each file of tests still gets a process or a thread of its own.

import { existsSync, readFileSync } from "node:fs";

const SETTINGS = /\/(package\.json|[jt]sconfig[^/]*\.json|\.env[^/]*|[^/]*\.(config|workspace|projects)\.[^/]*)$/;

/** Whether a run can leave something behind for the next. */
const sharesState = ({ config }) =>
  config.isolate === false ||
  config.singleThread ||
  Object.values(config.poolOptions ?? {}).some((it) => it?.isolate === false || it?.singleFork || it?.singleThread) ||
  config.globalSetup?.length > 0 ||
  config.browser?.enabled ||
  config.typecheck?.enabled;

const serverOf = (project) => project.vite ?? project.server;
const graphsOf = (server) => Object.values(server.environments ?? { server }).map((it) => it.moduleGraph);

export default class {
  /** The files of tests that have been run. */
  ran = new Set();
  /** The files that were missing in the last run. */
  gone = new Set();

  async onInit(vitest) {
    if (this.hasTakenOver) return;
    this.hasTakenOver = true;
    const { serve, startAnew } = globalThis.swemillWorker();
    const projects = [vitest, ...vitest.projects];
    const servers = projects.map(serverOf);
    const isSetting = (path) => SETTINGS.test(path) || servers.some((it) => it.config.configFileDependencies?.includes(path));
    await serve(async (changed) => {
      if (changed.some(isSetting)) startAnew();
      const files = JSON.parse(readFileSync("/swemill/selection.json", "utf8")).only.map((it) => `/testbed/${it}`);
      files.forEach((it) => this.ran.add(it));
      this.forget(vitest, changed, servers.flatMap(graphsOf));
      for (const project of vitest.projects) project.testFilesList = null;
      for (const results of ["filesMap", "idMap", "pathsSet"]) vitest.state[results]?.clear();
      await vitest.start(files);
      return !projects.some(sharesState);
    });
  }

  forget(vitest, changed, graphs) {
    const isKnown = (path) => graphs.some((it) => it.getModulesByFile(path)?.size > 0);
    const isOnlyEdited = (path) => this.ran.has(path) || (existsSync(path) && isKnown(path) && !this.gone.has(path));
    // A file that comes or goes can change what any import means.
    const others = changed.every(isOnlyEdited) ? [] : graphs.flatMap((it) => [...it.fileToModulesMap.keys()]);
    for (const path of new Set([...changed, ...others])) {
      graphs.forEach((it) => it.onFileChange(path));
      // From version 3, vitest has caches of its own.
      vitest.invalidateFile?.(path);
    }
    for (const path of changed) existsSync(path) ? this.gone.delete(path) : this.gone.add(path);
  }
}
