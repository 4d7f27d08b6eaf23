/* Converts between paths and file URIs: "file://HOST/PATH" or "file:/PATH", with percent
 * escapes. */
#include "client/dap/uri.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"

#define SCHEME "file:"

char *uri_to_path(const char *uri)
{
    if (strncasecmp(uri, SCHEME, strlen(SCHEME)) != 0)
        return xstrdup(uri);
    uri += strlen(SCHEME);
    if (!strncmp(uri, "//", 2))
        uri += 2 + strcspn(uri + 2, "/");
    char *const path = xcalloc(strlen(uri) + 1, 1);
    for (char *at = path; *uri; at++, uri++) {
        if (uri[0] == '%' && uri[1] && text_decode_hex(uri + 1, 1, (uint8_t *)at))
            uri += 2;
        else
            *at = *uri;
    }
    return path;
}

char *uri_from_path(const char *path)
{
    AUTO_TEXT(uri);

    utstring_printf(&uri, "%s", path[0] == '/' ? SCHEME "//" : "");
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        utstring_printf(&uri, isalnum(*at) || strchr("/-._~", *at) ? "%c" : "%%%02X", *at);
    return xstrdup(utstring_body(&uri));
}
