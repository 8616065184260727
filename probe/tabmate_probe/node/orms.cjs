// An ORM runs a query after the app's frame has left the stack. So its origin is taken where the app builds it, and
// is carried to the driver in the context.
//
// No method that takes a callback of the app's is wrapped, such as `then` or `transaction`: the origin would be
// carried into the app's own code.
"use strict";

const { setImmediate } = require("node:timers");
const { attempt } = require("./patching.cjs");

const WRAPPERS_FRAMES = 5;
const READS = /^(?:find(?!\w*(?:Create|Build|Update|Delete|Replace))|get(?:One|Many)|populate$|select)/;
const COUNTS = /^(?:count|getCount)/;
const DIALECT = "/drizzle-orm/(?:pg|mysql|sqlite|singlestore)-core";

/** @typedef {(self: any, args: any[]) => Partial<Origin>} Describe */

class Orms {
  #sites;
  #loops;
  #context;
  /** @type {WeakMap<object, Origin>} */
  #built = new WeakMap();

  /**
   * @param {import("./call-sites.cjs").CallSites} sites
   * @param {import("./row-loops.cjs").RowLoops} loops
   * @param {NodeJS.Require} load
   */
  constructor(sites, loops, load) {
    this.#loops = loops;
    this.#sites = sites;
    this.#context = load("@opentelemetry/api").context;
  }

  /** @returns {Patch[]} */
  patches() {
    /** @type {(file: string, patch: (exports: any) => unknown) => Patch} */
    const on = (file, patch) => ({ file: new RegExp(`${file}\\.[cm]?js$`), patch });
    const prisma = on("prisma.*/runtime/(?:client|library)", (exports) => this.#prisma(exports));
    return [
      { ...prisma, replaces: "getPrismaClient" },
      on(`${DIALECT}/(?:async/)?(?:db|query-builders/query)`, (exports) => this.#drizzle(exports)),
      on("/knex/lib/(?:client|dialects/[\\w-]+/index)", ({ prototype }) =>
        this.#builds(prototype, /^(?:queryBuilder|raw)$/, "knex"),
      ),
      on("/knex/lib/(?:execution/)?runner", ({ prototype }) => this.#runs(prototype, "run", (self) => self.builder)),
      // After the stock instrumentation, whose span would otherwise start outside the origin's context.
      on("/mongoose/lib/index", (mongoose) => setImmediate(() => attempt(() => this.#mongoose(mongoose)))),
      on("/mysql2/lib/(?:base/connection|base/pool|promise/pool)", ({ prototype }) => this.#mysql(prototype)),
      on("/sequelize/lib/sequelize", (Sequelize) => this.#sequelize(Sequelize)),
      on("/typeorm/(?:entity-manager/EntityManager|query-builder/\\w+QueryBuilder)", (all) => this.#typeorm(all)),
    ];
  }

  /**
   * Its stock instrumentation loses the context in a pool's queue, and tells no parameters.
   * @param {any} prototype
   */
  #mysql(prototype) {
    if (prototype.constructor.name === "PromisePool") return this.#asks(prototype, /^(?:query|execute)$/, "sql");
    replace(prototype, "getConnection", (original, self, [callback]) =>
      original.call(self, this.#context.bind(this.#context.active(), callback)),
    );
    for (const method of prototype.getConnection ? [] : ["query", "execute"]) {
      replace(prototype, method, (original, self, args) => {
        const [query, values] = args;
        attempt(() => this.#loops.noteMysqlQuery(query.sql ?? query, Array.isArray(values) ? values : query.values));
        return original.apply(self, args);
      });
    }
  }

  /** @param {any} Sequelize */
  #sequelize(Sequelize) {
    /** @type {Describe} */
    const ofModel = (model) => ({
      model: model.name,
      relations: () =>
        Object.values(model.associations).map((/** @type {any} */ one) => ({
          name: one.as,
          model: one.target.name,
          many: Boolean(one.isMultiAssociation),
          key: one.associationType === "BelongsTo" ? one.foreignKey : one.sourceKey,
        })),
    });
    const statics =
      /^(?:find(?:All|One|By|And|Or|Create)|count|aggregate|create|bulkCreate|update|upsert|destroy|increment)/;
    this.#asks(Sequelize.Model, statics, "sequelize", ofModel);
    this.#asks(Sequelize.Model.prototype, /^(?:save|update|destroy|reload|increment)$/, "sequelize");
    this.#asks(Sequelize.prototype, /^query$/, "sequelize");
  }

  /** @param {any} exports */
  #typeorm({ EntityManager, ...builders }) {
    const asks =
      /^(?:find|count|exists|save$|insert$|update$|upsert$|delete$|remove$|softDelete$|[id][ne]crement$|query$)/;
    this.#asks(EntityManager?.prototype, asks, "typeorm", (manager, [entity]) => {
      if (!manager.connection.hasMetadata(entity)) return {};
      const { name, relations } = manager.connection.getMetadata(entity);
      /** @type {(relation: any) => Relation} */
      const described = (one) => ({
        name: one.propertyName,
        model: one.inverseEntityMetadata.name,
        many: one.isOneToMany || one.isManyToMany,
        key: one.isWithJoinColumn ? one.joinColumns[0].databaseName : one.entityMetadata.primaryColumns[0].databaseName,
      });
      return { model: name, relations: () => relations.map(described) };
    });
    for (const { prototype } of Object.values(builders)) {
      this.#asks(prototype, /^(?:get(?:Raw|One|Many|Count|Exists)|execute$)/, "typeorm", (builder) => ({
        model: builder.expressionMap.mainAlias.metadata.name,
      }));
    }
  }

  /** @param {any} mongoose */
  #mongoose({ Aggregate, Document, Model, Query }) {
    /** @type {Describe} */
    const ofQuery = (query) => ({
      model: query.model.modelName,
      relations: () =>
        Object.entries(query.model.schema.paths).map(([name, /** @type {any} */ { options }]) => {
          return { name, key: name, model: options.ref, many: false };
        }),
    });
    this.#builds(Query.prototype, /^(?:find|count|distinct$|update|delete|replaceOne$)/, "mongoose", ofQuery);
    this.#builds(Model, /^aggregate$/, "mongoose");
    // A query of the library's own, as for `populate`, has the origin of what it serves.
    this.#runs(
      Query.prototype,
      "exec",
      (query) => query,
      (query) => ({ filter: query.getFilter(), model: query.model.modelName }),
    );
    this.#runs(Aggregate.prototype, "exec", (aggregate) => aggregate);
    this.#asks(Model, /^(?:create|insertMany|bulkWrite|populate)$/, "mongoose");
    this.#asks(Model.prototype, /^save$/, "mongoose", (document) => ({ filter: { _id: document._id } }));
    this.#asks(Document.prototype, /^populate$/, "mongoose");
  }

  /** @param {any} exports */
  #drizzle(exports) {
    /** @type {(builder: any, origin: Origin) => void} */
    const follow = (builder, origin) => {
      if (typeof builder.execute === "function") {
        this.#built.set(builder, origin);
        return this.#runs(builder, "execute", () => builder);
      }
      // `select()` and its like give only a first step.
      for (const step of ["from", "values", "set", "select"])
        this.#after(builder, step, (next) => follow(next, origin));
    };
    /** @type {Describe} */
    const ofTable = ({ tableConfig: table, tableNamesMap: names, schema }) => ({
      model: table?.tsName,
      relations: () =>
        Object.entries(table?.relations ?? {}).map(([name, /** @type {any} */ one]) => {
          const model = (schema[names[`public.${one.referencedTableName}`]] ?? {}).tsName;
          return { name, model, many: !("isNullable" in one), key: one.config?.fields[0].name };
        }),
    });
    const starts = /^(?:select|selectDistinct|selectDistinctOn|insert|update|delete|execute|findMany|findFirst)$/;
    for (const { prototype } of Object.values(exports)) {
      for (const method of methods(prototype, starts)) {
        this.#after(prototype, method, (builder, self) => {
          const origin = this.#origin("drizzle", method, ofTable, self, []);
          if (origin && !("finally" in builder && !builder.execute)) follow(builder, origin);
        });
      }
    }
  }

  /** @param {any} runtime */
  #prisma({ getPrismaClient }) {
    return (/** @type {unknown} */ config) =>
      new Proxy(getPrismaClient(config), {
        construct: (Client, args, target) => {
          const client = Reflect.construct(Client, args, target);
          attempt(() => this.#prismaClient(client));
          return client;
        },
      });
  }

  /** @param {any} client */
  #prismaClient(client) {
    /** @type {(model?: string) => Partial<Origin>} */
    const ofModel = (model = "") => ({
      model,
      relations: () =>
        client._runtimeDataModel.models[model].fields
          .filter((/** @type {any} */ field) => field.kind === "object")
          .map((/** @type {any} */ field) => ({ name: field.name, model: field.type, many: false })),
    });
    const create = client._createPrismaPromise;
    client._createPrismaPromise = (/** @type {Function} */ run, /** @type {any} */ spec) => {
      // An extension of the app's passes each query on in a promise with no `spec`, and is not its origin.
      const passedOn = spec ? undefined : this.#sites.carried();
      const origin = passedOn ?? this.#origin("prisma", spec?.action ?? "", () => ofModel(spec?.model));
      return create(
        (/** @type {unknown[]} */ ...args) => this.#within(this.#sites.contextWith(origin), run, undefined, args),
        spec,
      );
    };

    // The client of a transaction makes its own promises. Outside production, a request holds an error from its line.
    /** @type {(request: any) => Origin | undefined} */
    const fromItsError = ({ callsite, action, modelName }) => {
      const site = this.#sites.readStack(callsite?._error?.stack ?? "").find((frame) => frame.site)?.site;
      return (
        site && { orm: "prisma", reads: reading(action), ...ofModel(modelName), site, callers: callsite._error.stack }
      );
    };
    // Requests wait for one tick to be batched, and would all run in the context of the first.
    const { dataloader } = client._requestHandler;
    const { request: enqueue, options } = dataloader;
    const { singleLoader, batchLoader } = options;
    const contexts = new WeakMap();
    dataloader.request = (/** @type {object} */ request) => {
      contexts.set(request, this.#sites.contextWith(this.#sites.carried() ?? attempt(() => fromItsError(request))));
      return enqueue.call(dataloader, request);
    };
    options.singleLoader = (/** @type {object} */ request) =>
      this.#within(contexts.get(request), singleLoader, options, [request]);
    options.batchLoader = (/** @type {object[]} */ requests) => {
      const origins = requests.map((one) => this.#context.with(contexts.get(one), () => this.#sites.carried()));
      const shared = origins.every((origin) => origin?.callers === origins[0]?.callers) ? origins[0] : undefined;
      const context = this.#context.with(contexts.get(requests[0]), () => this.#sites.contextWith(shared));
      return this.#within(context, batchLoader, options, [requests]);
    };
  }

  /**
   * These methods build a query and run it.
   * @param {any} holder
   * @param {RegExp} names
   * @param {string} orm
   * @param {Describe} [describe]
   */
  #asks(holder, names, orm, describe) {
    for (const method of methods(holder, names)) {
      replace(holder, method, (original, self, args) => {
        const context = this.#sites.contextWith(this.#origin(orm, method, describe, self, args));
        return this.#within(context, original, self, args);
      });
    }
  }

  /**
   * These methods give a query that is run later.
   * @param {any} holder
   * @param {RegExp} names
   * @param {string} orm
   * @param {Describe} [describe]
   */
  #builds(holder, names, orm, describe) {
    for (const method of methods(holder, names)) {
      this.#after(holder, method, (query, self) => {
        const origin = this.#built.get(query) ?? this.#origin(orm, method, describe, self, []);
        if (origin) this.#built.set(query, origin);
      });
    }
  }

  /**
   * @param {any} holder
   * @param {string} method that runs a query which was built before
   * @param {(self: any) => object} queryOf
   * @param {Describe} [describe] what is known only now
   */
  #runs(holder, method, queryOf, describe) {
    replace(holder, method, (original, self, args) => {
      const built = this.#built.get(queryOf(self)) ?? this.#sites.carried();
      const origin = built && describe ? { ...built, ...attempt(() => describe(self, args)) } : built;
      return this.#within(this.#sites.contextWith(origin), original, self, args);
    });
  }

  /**
   * @param {any} holder
   * @param {string} method
   * @param {(result: any, self: any) => void} react
   */
  #after(holder, method, react) {
    replace(holder, method, (original, self, args) => {
      const result = original.apply(self, args);
      attempt(() => react(result, self));
      return result;
    });
  }

  /**
   * @param {string} orm
   * @param {string} method
   * @param {Describe | undefined} describe
   * @param {unknown} [self]
   * @param {unknown[]} [args]
   */
  #origin(orm, method, describe, self, args = []) {
    return attempt(() =>
      this.#sites.origin(() => ({ orm, reads: reading(method), ...attempt(() => describe?.(self, args)) })),
    );
  }

  /**
   * @param {unknown} context
   * @param {Function} run
   * @param {unknown} self
   * @param {unknown[]} args
   */
  #within(context, run, self, args) {
    // So that these frames push none of the app's out of an error's stack trace.
    Reflect.set(Error, "stackTraceLimit", Error.stackTraceLimit + WRAPPERS_FRAMES);
    try {
      return this.#context.with(context, run, self, ...args);
    } finally {
      Reflect.set(Error, "stackTraceLimit", Error.stackTraceLimit - WRAPPERS_FRAMES);
    }
  }
}

/**
 * @param {string} method
 * @returns {Origin["reads"]}
 */
function reading(method) {
  if (COUNTS.test(method)) return "count";
  return READS.test(method) ? "relation" : undefined;
}

/**
 * @param {any} holder
 * @param {RegExp} names
 */
function methods(holder, names) {
  return Object.getOwnPropertyNames(holder ?? {}).filter((name) => names.test(name));
}

/**
 * @param {any} holder
 * @param {string} method nothing is done if it has none of that name
 * @param {(original: Function, self: any, args: any[]) => unknown} around
 */
function replace(holder, method, around) {
  const original = holder[method];
  if (typeof original !== "function") return;
  const value = new Proxy(original, { apply: around }); // which keeps its name, length and properties
  const enumerable = Object.prototype.propertyIsEnumerable.call(holder, method);
  Object.defineProperty(holder, method, { value, enumerable, configurable: true, writable: true });
}

module.exports = { Orms };
