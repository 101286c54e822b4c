// Gives jasmine 2 the reporter that later versions take as an option.

jasmine.getEnv().addReporter(new (require("./jasmine.cjs"))());
