/* Uses cJSON as an application would, and has no bug of its own. It reads a document from standard
 * input, and does what its argument says. */
#include <stdio.h>
#include <string.h>

#include "cJSON.h"

static void print(const cJSON *document)
{
    char *text = cJSON_Print(document);

    puts(text);
    cJSON_free(text);
}

int main(int argc, char **argv)
{
    static char text[4096];

    if (argc != 2 || !fread(text, 1, sizeof text - 1, stdin))
        return 2;

    cJSON *document = cJSON_Parse(text);
    if (!strcmp(argv[1], "annotate")) {
        cJSON_DeleteItemFromObject(document, "draft");
        cJSON_AddNumberToObject(document, "seconds_since_last_visit", 30);
        cJSON_AddStringToObject(document, "state", "idle");
        cJSON_SetValuestring(cJSON_GetObjectItem(document, "name"), "twenty-four letters long");
    } else if (!strcmp(argv[1], "index")) {
        cJSON *index = cJSON_CreateArray();

        cJSON_AddItemReferenceToArray(index, cJSON_GetObjectItem(document, "name"));
        print(index);
        cJSON_Delete(index);
    } else if (!strcmp(argv[1], "reload")) {
        print(document);
        cJSON_Delete(document);
        document = cJSON_Parse(text);
    }
    print(document);
    cJSON_Delete(document);
    return 0;
}
