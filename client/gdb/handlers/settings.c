/* Handles qSupported, which negotiates features, and the packets that change settings. */
#include "base/strv.h"
#include "client/gdb/dispatch.h"
#include "client/gdb/nonstop.h"
#include "client/gdb/signal_numbers.h"

static struct error *negotiate(struct request *request)
{
    struct debugger *debugger = &request->server->debugger;
    const struct {
        const char *name;
        bool *flag;
    } offers[] = {
        {"multiprocess+", &debugger->knows_processes},
        {"swbreak+", &debugger->knows_swbreak},
        {"hwbreak+", &debugger->knows_hwbreak},
        {"fork-events+", &debugger->knows_forks},
        {"exec-events+", &debugger->knows_execs},
        {"no-resumed+", &debugger->knows_no_resumed},
        {"error-message+", &debugger->knows_error_text},
    };

    utstring_printf(&request->reply,
                    "PacketSize=%x;QStartNoAckMode+;QPassSignals+;QProgramSignals+;"
                    "QDisableRandomization+;QEnvironmentHexEncoded+;QEnvironmentReset+;"
                    "QEnvironmentUnset+;QSetWorkingDir+;qXfer:features:read+;qXfer:auxv:read+;"
                    "qXfer:threads:read+;qXfer:exec-file:read+;qXfer:libraries-svr4:read+;"
                    "qXfer:siginfo:read+;qXfer:siginfo:write+;ConditionalBreakpoints+;"
                    "vContSupported+",
                    PACKET_MAX);
    debugger->offers_xml = false;
    for (size_t i = 0; i < COUNT_OF(offers); i++)
        *offers[i].flag = false;
    parse_accept(&request->in, ":");
    while (parse_has_more(&request->in)) {
        struct parser offer = parse_field(&request->in, ';');

        debugger->offers_xml |= parse_accept(&offer, "xmlRegisters=");
        for (size_t i = 0; i < COUNT_OF(offers); i++)
            if (parse_accept(&offer, offers[i].name))
                *offers[i].flag = true;
    }
    /* lldb is recognised by turning acknowledgements off before qSupported. It debugs one process,
     * so it is not told of forks. */
    if (!TAKE_AS(debugger->has_negotiated, true))
        debugger->is_lldb = !request->server->transport->acknowledges;
    if (debugger->is_lldb)
        debugger->knows_processes = debugger->knows_forks = debugger->knows_swbreak =
            debugger->knows_hwbreak = false;
    for (size_t i = 0; i < COUNT_OF(offers); i++)
        if (*offers[i].flag)
            utstring_printf(&request->reply, ";%s", offers[i].name);
    if (!debugger->is_lldb)
        text_append(&request->reply, ";QNonStop+;binary-upload+");
    if (debugger->knows_forks)
        text_append(&request->reply, ";vfork-events+");
    return NULL;
}

static struct error *stop_acknowledging(struct request *request)
{
    request->server->transport->acknowledges = false;
    return reply_ok(request);
}

static struct error *extend(struct request *request)
{
    request->server->debugger.is_extended = true;
    return reply_ok(request);
}

static struct error *set_non_stop(struct request *request)
{
    const uint64_t is_on = parse_number(&request->in);

    request->in.failed |= is_on > 1;
    TRY(parse_end(&request->in));
    TRY(nonstop_set(request->server, is_on));
    return reply_ok(request);
}

/* Sets the entries of the listed signals to `listed`, and all others to the opposite. */
static struct error *parse_signals(struct parser *parser, bool listed, bool set[NSIG])
{
    for (int signal = 0; signal < NSIG; signal++)
        set[signal] = !listed;
    while (parse_has_more(parser)) {
        const int signal = signal_from_remote(parse_int(parser));

        if (signal > 0)
            set[signal] = listed;
        parse_accept(parser, ";");
    }
    return parse_end(parser);
}

static struct error *pass_signals(struct request *request)
{
    TRY(parse_signals(&request->in, true, request->server->debugger.passed));
    return reply_ok(request);
}

static struct error *allow_signals(struct request *request)
{
    TRY(parse_signals(&request->in, false, request->server->debugger.withheld));
    return reply_ok(request);
}

static struct error *set_randomization(struct request *request)
{
    const bool is_disabled = parse_number(&request->in);

    TRY(parse_end(&request->in));
    request->server->startup.keeps_randomization = !is_disabled;
    return reply_ok(request);
}

static struct error *change_environment(struct request *request)
{
    AUTO_FREE char *setting = parse_string(&request->in);

    TRY(parse_end(&request->in));
    strv_add(request->server->startup.settings, setting);
    return reply_ok(request);
}

static struct error *reset_environment(struct request *request)
{
    utarray_clear(request->server->startup.settings);
    return reply_ok(request);
}

static struct error *set_directory(struct request *request)
{
    struct startup *startup = &request->server->startup;
    AUTO_FREE char *path = parse_string(&request->in);
    const bool is_home = path[0] == '~' && strchr("/", path[1]) && getenv("HOME");

    TRY(parse_end(&request->in));
    free(startup->directory);
    startup->directory =
        path[0] ? xasprintf("%s%s", is_home ? getenv("HOME") : "", path + is_home) : NULL;
    return reply_ok(request);
}

const struct handler setting_handlers[] = {
    {"qSupported", negotiate},
    {"QStartNoAckMode", stop_acknowledging},
    {"!", extend},
    {"QNonStop:", set_non_stop},
    {"QPassSignals:", pass_signals},
    {"QProgramSignals:", allow_signals},
    {"QDisableRandomization:", set_randomization},
    {"QEnvironmentHexEncoded:", change_environment},
    {"QEnvironmentUnset:", change_environment},
    {"QEnvironmentReset", reset_environment},
    {"QSetWorkingDir:", set_directory},
    {0},
};
