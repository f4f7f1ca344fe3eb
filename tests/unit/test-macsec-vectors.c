/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The test vectors of IEEE Std 802.1AEbw-2013, Annex C, as quoted in Scapy's
 * test/contrib/macsec.uts, and of Karen Randall's "MACsec GCM-AES Test Vectors"
 * (IEEE P802.1, 2011; numbered 2.x), as quoted in gRPC's ALTS tests.
 */
#include "wire.h"

#define KEY_A_128 "AD7A2BD03EAC835A6F620FDCB506B345"
#define KEY_A_256 \
    "E3C08A8F06C6E3AD95A70557B23F75483CE33021A9C72B7025666204C69C0B72"
#define KEY_B_128 "071B113B0CA743FECCCF3D051F737382"
#define KEY_B_256 \
    "691D3EE909D7F54167FD1CA0B5D769081F2BDE1AEE655FDBAB80BD5295AE6BE7"
#define HIGH_PN UINT64_C(0xB0DF459C00000000)

#define DATA                                                           \
    "08000F101112131415161718191A1B1C1D1E1F202122232425262728292A2B2C" \
    "2D2E2F3031323334"

typedef struct Example {
    uint16_t flags;
    const char *sci;
    uint8_t an;
    uint32_t pn;
    const char *addresses;
    const char *sectag;
    const char *data;
} Example;

static const Example integrity_54 = {
    QHCA_SECY_SEND_SCI,
    "12153524C0895E81",
    2,
    0xB2C28465,
    "D609B1F056637A0D46DF998D",
    "88E5222AB2C2846512153524C0895E81",
    DATA "0001",
};
static const Example secret_60 = {
    QHCA_SECY_SEND_SCI | QHCA_SECY_ENCRYPT,
    "12153524C0895E81",
    2,
    0xB2C28465,
    "D609B1F056637A0D46DF998D",
    "88E52E00B2C2846512153524C0895E81",
    DATA "35363738393A0002",
};
static const Example integrity_60 = {
    QHCA_SECY_END_STATION,
    "F0761E8DCD3D0001",
    0,
    0x76D457ED,
    "E20106D7CD0DF0761E8DCD3D",
    "88E5400076D457ED",
    DATA "35363738393A0003",
};
static const Example secret_54 = {
    QHCA_SECY_END_STATION | QHCA_SECY_ENCRYPT,
    "F0761E8DCD3D0001",
    0,
    0x76D457ED,
    "E20106D7CD0DF0761E8DCD3D",
    "88E54C2A76D457ED",
    DATA "0004",
};

typedef struct Vector {
    const char *name;
    const Example *example;
    const char *key;
    bool xpn;
    const char *ciphertext; /* if it is encrypted */
    const char *icv;
} Vector;

static const Vector vectors[] = {
    { "C.1.1", &integrity_54, KEY_A_128, false, NULL,
      "F09478A9B09007D06F46E9B6A1DA25DD" },
    { "C.1.2", &integrity_54, KEY_A_256, false, NULL,
      "2F0BC5AF409E06D609EA8B7D0FA5EA50" },
    { "C.1.3", &integrity_54, KEY_A_128, true, NULL,
      "17FE1981EBDD4AFC5062697E8BAA0C23" },
    { "C.1.4", &integrity_54, KEY_A_256, true, NULL,
      "4DBD2F6A754A6CF728CC129BA6931577" },
    { "C.5.1", &secret_54, KEY_B_128, false,
      "13B4C72B389DC5018E72A171DD85A5D3752274D3A019FBCAED09A425CD9B2E1C"
      "9B72EEE7C9DE7D52B3F3",
      "D6A5284F4A6D3FE22A5D6C2B960494C3" },
    { "C.5.2", &secret_54, KEY_B_256, false,
      "C1623F55730C93533097ADDAD25664966125352B43ADACBD61C5EF3AC90B5BEE"
      "929CE4630EA79F6CE519",
      "12AF39C2D1FDC2051F8B7B3C9D397EF2" },
    { "C.5.3", &secret_54, KEY_B_128, true,
      "9CA46984430203ED416EBDC2FE2622BA3E5EAB6961C36383009E187E9B0C8856"
      "4653B9ABD216441C6AB6",
      "F0A232E9E44C978CF7CD84D43484D101" },
    { "C.5.4", &secret_54, KEY_B_256, true,
      "88D9F7D1F1578EE34BA7B1ABC89893EF1D3398C9F1DD3E47FBD8553E0FF786EF"
      "5699EB01EA10420D0EBD",
      "39A0E273C4C7F95ED843207D7A497DFA" },
    { "2.2.1", &secret_60, KEY_A_128, false,
      "701AFA1CC039C0D765128A665DAB69243899BF7318CCDC81C9931DA17FBE8EDD"
      "7D17CB8B4C26FC81E3284F2B7FBA713D",
      "4F8D55E7D3F06FD5A13C0C29B9D5B880" },
    { "2.2.2", &secret_60, KEY_A_256, false,
      "E2006EB42F5277022D9B19925BC419D7A592666C925FE2EF718EB4E308EFEAA7"
      "C5273B394118860A5BE2A97F56AB7836",
      "5CA597CDBB3EDB8D1A1151EA0AF7B436" },
    { "2.3.1", &integrity_60, KEY_B_128, false, NULL,
      "0C017BC73B227DFCC9BAFA1C41ACC353" },
    { "2.3.2", &integrity_60, KEY_B_256, false, NULL,
      "35217C774BBC31B63166BCF9D4ABED07" },
};

static void copy_hex(void *to, const char *hex)
{
    g_autoptr(Frame) bytes = frame_from_hex(hex);

    memcpy(to, bytes->data, bytes->len);
}

static Association association_of(const Vector *vector)
{
    Association sa = {
        .flags = vector->example->flags | QHCA_SECY_OPERATIONAL |
                 (vector->xpn ? QHCA_SECY_XPN : 0),
        .an = vector->example->an,
        .pn = vector->example->pn | (vector->xpn ? HIGH_PN : 0),
        .key_length = strlen(vector->key) / 2,
    };

    copy_hex(sa.sci, vector->example->sci);
    copy_hex(sa.key, vector->key);
    copy_hex(sa.ssci, "7A30C118");
    copy_hex(sa.salt, "E630E81A48DE86A21C66FA6D");
    return sa;
}

static void test_vector(const void *data)
{
    const Vector *vector = data;
    const Example *example = vector->example;
    g_autofree char *clear_hex =
        g_strconcat(example->addresses, example->data, NULL);
    g_autofree char *wire_hex =
        g_strconcat(example->addresses, example->sectag,
                    vector->ciphertext ? vector->ciphertext : example->data,
                    vector->icv, NULL);
    g_autoptr(Frame) clear = frame_from_hex(clear_hex);
    g_autoptr(Frame) wire = frame_from_hex(wire_hex);
    g_autoptr(Frame) sent = NULL;
    g_autoptr(Frame) received = NULL;
    g_autoptr(Peer) peer = peer_new_rc();
    Drv *drv = peer->card.drv;
    Association sa = association_of(vector);
    Eth eth = eth_start(drv, 1);
    struct qhca_eth_rx_desc desc;

    DRV_OK(set_port(drv, 1500, QHCA_PORT_ENABLED | QHCA_PORT_PROMISCUOUS));
    install_tx(drv, 3, &sa);
    install_rx(drv, 3, &sa);

    DRV_OK(eth_send(
        &eth, clear,
        (struct qhca_eth_tx_desc){ .flags = QHCA_ETH_MACSEC, .secy = 3 }));
    sent = sim_take_frame(peer->card.host);
    EXPECT_SAME_FRAME(sent, wire);

    DRV_OK(inject_frame(peer->card.host, wire));
    received = eth_take(&eth, &desc);
    EXPECT_SAME_FRAME(received, clear);
    g_assert_cmphex(desc.flags, ==, QHCA_ETH_LAST | QHCA_ETH_MACSEC);
    g_assert_cmpuint(desc.secy, ==, 3);
    g_assert_cmpmem(desc.sci, 8, sa.sci, 8);

    /* The peer that the other tests use is right too. */
    frame_protect(clear, &sa);
    EXPECT_SAME_FRAME(clear, wire);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(vectors); i++) {
        g_autofree char *path =
            g_strconcat("/macsec-vectors/", vectors[i].name, NULL);

        g_test_add_data_func(path, &vectors[i], test_vector);
    }
    return g_test_run();
}
