# The R side of a session. A line on standard input says that the file `request` is ready, and the
# token on standard output that `reply` is. All else that appears there is the study's own prints.
local({
  arguments <- commandArgs(trailingOnly = TRUE)
  request_file <- file.path(arguments[1], "request")
  reply_file <- file.path(arguments[1], "reply")
  token <- arguments[2]
  global <- globalenv()
  home <- getwd()
  scripts <- list()
  sourced <- character()

  for (locale in c("C.UTF-8", "en_US.UTF-8")) {
    if (!l10n_info()[["UTF-8"]]) suppressWarnings(Sys.setlocale("LC_CTYPE", locale))
  }
  # A plot would otherwise leave Rplots.pdf in the study's folder.
  options(device = function(...) grDevices::pdf(NULL))
  usual_options <- options()
  attach(list(not_converged = function(reason = "No reason given") {
    stop(errorCondition(paste(reason, collapse = " "), class = "not_converged"))
  }), name = "raysim")
  note <- function(file) if (is.character(file)) sourced <<- c(sourced, normalizePath(file, "/", FALSE))
  for (name in c("source", "sys.source")) {
    tracer <- bquote(if (!missing(file)) .(note)(file))
    suppressMessages(trace(name, tracer, print = FALSE, where = baseenv()))
  }

  # A value as a list without attributes: its kind, and then its parts.
  plain <- function(x, where = "the result") {
    bare <- function(x) {
      attributes(x) <- NULL
      if (is.character(x)) enc2utf8(x) else x
    }
    if (is.null(x)) return(list("null"))
    if (inherits(x, c("Date", "POSIXt"))) x <- format(x)
    if (is.factor(x)) return(list("factor", bare(unclass(x)), bare(levels(x)), is.ordered(x)))
    if (is.list(x)) {
      labels <- if (is.null(names(x))) seq_along(x) else names(x)
      parts <- bare(Map(plain, bare(unclass(x)), sprintf("%s$%s", where, labels)))
      if (!is.data.frame(x)) return(list("list", parts, bare(names(x))))
      return(list("frame", parts, bare(names(x)), if (.row_names_info(x) > 0) bare(rownames(x))))
    }
    if (!typeof(x) %in% c("logical", "integer", "double", "character")) {
      stop(where, " is of class ", class(x)[1], ". Return numbers, text, matrices and data frames, ",
           "or lists of them", call. = FALSE)
    }
    if (is.null(dim(x))) return(list("vector", bare(x), bare(names(x))))
    list("array", bare(x), bare(dim(x)), bare(lapply(dimnames(x), bare)))
  }

  # Each call meets the variables and options as its script left them, whatever ran since.
  restore <- function(variables, settings) {
    rm(list = names(global), envir = global)
    list2env(variables, global)
    if (!identical(.Options, settings)) options(as.list(settings))
    setwd(home)
  }

  load_script <- function(file) {
    restore(list(), usual_options)
    sourced <<- character()
    set.seed(0, "default", "default", "default")
    source(file, encoding = "UTF-8-BOM", keep.source = FALSE)
    scripts[[file]] <<- list(
      variables = as.list(global, all.names = TRUE), options = as.pairlist(as.list(.Options)),
      files = unique(sourced), packages = .packages()
    )
  }

  matches <- function(pattern, text) unlist(regmatches(text, gregexpr(pattern, text, perl = TRUE)))

  # What a script defines, and its statements and those of the files that it sources.
  describe <- function(file) {
    script <- scripts[[file]]
    files <- script$files
    targets <- texts <- character()
    done <- 0
    while (done < length(files)) {
      done <- done + 1
      if (!file.exists(files[done])) next
      lines <- sub("^\ufeff", "", iconv(readLines(files[done], warn = FALSE), "UTF-8", "UTF-8", "?"))
      for (statement in as.list(parse(text = lines, keep.source = FALSE, encoding = "UTF-8"))) {
        assigns <- is.call(statement) && deparse(statement[[1]])[1] %in% c("<-", "=")
        if (assigns) statement[[1]] <- as.name("<-")
        targets <- c(targets, if (assigns) c(all.vars(statement[[2]]), "")[1] else "")
        text <- deparse(statement, 500, control = c("keepInteger", "keepNA", "digits17"))
        texts <- c(texts, paste(text, collapse = "\n"))
        later <- matches('source\\((file = )?"\\K[^"]+', text)
        files <- union(files, normalizePath(as.character(later), "/", FALSE))
      }
    }
    named <- matches('[[:alnum:].]+(?=::)|(library|require)\\("?\\K[[:alnum:].]+', texts)
    named <- union(script$packages, named)
    named <- Filter(function(name) nzchar(system.file(package = name)), named)
    about <- lapply(structure(named, names = named), utils::packageDescription)
    about <- Filter(function(package) !identical(package$Priority, "base"), about)
    generic <- sub("[.].*", "", targets)
    formal <- function(default) {
      if (missing(default) || identical(default, quote(expr = ))) return(list(required = TRUE))
      list(default = if (is.atomic(default)) default)
    }
    list(
      functions = lapply(Filter(is.function, script$variables), function(f) lapply(formals(f), formal)),
      targets = as.list(targets), texts = as.list(texts), files = as.list(files[file.exists(files)]),
      dispatched = as.list(targets[generic != targets & vapply(generic, function(name) {
        nzchar(name) && exists(name, global, mode = "function")
      }, TRUE)]),
      packages = as.list(named),
      versions = c(list(R = format(getRversion())), lapply(about, `[[`, "Version"))
    )
  }

  answer <- function(request) {
    if (is.null(scripts[[request$file]])) suppressWarnings(load_script(request$file))
    restore(scripts[[request$file]]$variables, scripts[[request$file]]$options)
    for (name in request$packages) requireNamespace(name, quietly = TRUE)
    if (is.null(request$name)) return(if (is.null(request$packages)) describe(request$file))
    # The Mersenne Twister, with inversion for normal draws and rejection for sampling.
    assign(".Random.seed", c(10403L, 624L, request$seed), global)
    # With names in place of values, a traceback stays short.
    values <- c(list(data = request$data), request$settings)
    names(values)[1] <- make.unique(c(names(request$settings), "data"))[length(values)]
    symbols <- structure(lapply(names(values), as.name), names = c("", names(request$settings)))
    eval(as.call(c(as.name(request$name), symbols)), values, global)
  }

  serve <- function() {
    warned <- calls <- character()
    on_warning <- function(w) {
      if (getOption("warn") >= 2) return()
      if (getOption("warn") >= 0) warned <<- union(warned, conditionMessage(w))
      tryInvokeRestart("muffleWarning")
    }
    on_error <- function(e) {
      calls <<- vapply(sys.calls(), function(call) deparse(call, 80, nlines = 1), "")
      entry <- which(startsWith(calls, "eval(as.call(") | startsWith(calls, "source(file, "))
      calls <<- calls[-seq_len(c(entry, length(calls))[1])]
    }
    reply <- tryCatch(
      withCallingHandlers(
        {
          value <- answer(readRDS(request_file))
          list("ok", plain(value))
        },
        warning = on_warning, error = on_error
      ),
      error = function(e) {
        status <- if (inherits(e, "not_converged")) "not_converged" else "error"
        list(status, plain(list(paste(conditionMessage(e), collapse = " "), as.list(calls))))
      }
    )
    while (sink.number() > 0) sink()
    saveRDS(c(reply, list(enc2utf8(warned))), reply_file, version = 2, compress = FALSE)
    cat(token, "\n", sep = "")
    flush(stdout())
  }

  repeat {
    # The study's code may close every connection, so none is kept.
    input <- file("stdin")
    line <- readLines(input, 1)
    close(input)
    if (!length(line)) break
    serve()
  }
}, new.env(parent = baseenv()))
